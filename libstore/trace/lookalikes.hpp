#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "formats/record.hpp"

namespace mqstore {

/// One of the records that have the same content hash.
struct Lookalike {
  explicit Lookalike(const RecordView& record);

  [[nodiscard]] bool may_follow(const Lookalike& earlier) const;

  LogOffset at;
  Timestamp born;
  std::string topic;  ///< That it was first sent to, as far as the record tells.
  std::optional<LogOffset> origin;
  bool is_retry = false, may_be_copy = false;
  /// The first record of the message that it is a copy of; several where nothing tells which.
  std::set<LogOffset> firsts;
};

/// Sets `firsts`. A producer may send equal messages, and each of them has copies of its own. `all`
/// is in log order.
void find_firsts(std::span<Lookalike> all);

}  // namespace mqstore
