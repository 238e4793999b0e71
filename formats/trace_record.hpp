#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "mqstore/position.hpp"

// What clients with message tracing send. The body is a run of entries that each end in 0x02, with
// 0x01 between the fields. The record's KEYS are the ids and keys of the messages that it traces.
//
//   Pub             time, region, group, topic, id, tags, keys, broker, body size, cost, type,
//                   [offset id,] success[, client]
//   SubBefore       time, region, group, request, id, retries, keys[, client]
//   SubAfter        request, id, cost, success, keys[, result[, time, group]]
//   EndTransaction  time, region, group, topic, id, tags, keys, broker, type, transaction id,
//                   decision, whether it answers a check
//   Recall          time, region, group, topic, id, success
namespace mqstore {

struct TraceEntry {
  enum class Kind { pub, sub_before, sub_after, end_transaction, recall };
  /// How a consumer's listener ended, in the order of the client's numbers.
  enum class Result { success, timeout, exception, returned_null, failed, not_told };

  Kind kind = Kind::pub;
  std::optional<Timestamp> time;  ///< By the client's clock.
  std::string group, topic, msg_id;
  std::string keys;      ///< With spaces between them.
  std::string request;   ///< The same in a SubBefore and its SubAfter.
  std::string decision;  ///< COMMIT_MESSAGE, ROLLBACK_MESSAGE or UNKNOW.
  std::int32_t retries = 0, cost_ms = 0;
  Result result = Result::not_told;
  bool succeeded = false, answers_check = false;

  friend bool operator==(const TraceEntry&, const TraceEntry&) = default;
};

/// A client may send them to any topic. Outside the usual ones, the start of the body decides.
[[nodiscard]] bool is_trace_record(std::string_view topic, std::string_view body);

/// Takes a decompressed body. Returns how many entries it left out as malformed or of an unknown
/// kind.
std::int64_t for_each_trace_entry(std::string_view body,
                                  const std::function<void(const TraceEntry&)>& visit);

}  // namespace mqstore
