#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"

// What became of a message. mqstore-trace(1) explains each kind and state. Names from the store,
// also inside sentences, may be any bytes.
namespace mqstore {

/// Set either `key` or `id`.
struct TraceQuery {
  std::string key;          ///< "UNIQ_KEY" or one of "KEYS", exactly.
  std::string id;           ///< "UNIQ_KEY", or the offset message id of any copy.
  std::string topic;        ///< That the message was sent to. Empty: any.
  std::int64_t last = 100;  ///< Of more messages, only the newest so many are traced.
};

struct TraceEvent {
  enum class Kind {
    queued,
    delayed,
    timer,
    rolled,
    cancelled,
    half,
    checked,
    committed,
    rolled_back,
    given_up,
    sent_back,
    retry,
    dead_letter,
    popped,
    time_changed,
    acked,
    client_sent,
    client_received,
    client_succeeded,
    client_failed,
    client_decided,
    client_recalled,
  };

  Kind kind = Kind::queued;
  Timestamp time = 0;
  std::string group;
  QueueKey queue;  ///< Of the copy that it is about. The topic is empty if there is none.
  std::optional<QueueOffset> queue_offset;
  std::optional<LogOffset> log_offset;  ///< Of the record that shows it.
  std::optional<std::int64_t> reconsume_times;
  std::optional<Timestamp> due;  ///< The end of a delay, or of an invisible time.
  std::string detail;
};

struct GroupVerdict {
  enum class State { waiting, consumed, retrying, dead_letter, in_flight, unknown };

  std::string group;
  State state = State::unknown;
  std::string reason;
};

struct TracedMessage {
  enum class State { queued, delayed, half, rolled_back, cancelled, unknown };

  std::string msg_id;  ///< Its "UNIQ_KEY", else the offset message id of its first copy.
  std::string topic, tags;
  std::vector<std::string> keys;
  State state = State::unknown;
  std::string reason;
  std::vector<TraceEvent> events;    ///< By time.
  std::vector<GroupVerdict> groups;  ///< By name.
};

struct TraceReport {
  std::vector<TracedMessage> messages;  ///< In the log order of their first copies.
  bool has_more = false;                ///< Older messages match too.
  std::vector<std::string> notes;       ///< What the verdicts rest on.
  SelectionReport selection;
};

/// `store` may also be a bare commit log directory, or one segment. Never writes. Throws Error.
[[nodiscard]] MQSTORE_API TraceReport trace_messages(const std::filesystem::path& store,
                                                     const TraceQuery& query,
                                                     const StoreOptions& options = {});

}  // namespace mqstore
