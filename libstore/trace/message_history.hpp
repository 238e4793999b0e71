#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/trace_record.hpp"
#include "mqstore/position.hpp"

// All that a store holds about one message.
namespace mqstore {

struct PlaceInQueue {
  QueueKey queue;
  QueueOffset offset;

  friend bool operator==(const PlaceInQueue&, const PlaceInQueue&) = default;
};

/// One record that has the message's content.
struct MessageCopy {
  enum class Kind { queued, delay, timer, half, given_up, prepared, rollback };

  [[nodiscard]] bool is_parked() const { return kind == Kind::delay || kind == Kind::timer; }
  [[nodiscard]] bool is_undecided() const {
    return kind == Kind::half || kind == Kind::given_up || kind == Kind::prepared;
  }

  Kind kind = Kind::queued;
  LogOffset at;
  Timestamp time = 0;
  /// Its own, then those in light queues. Of an inner batch that is traced whole: the first offset.
  std::vector<PlaceInQueue> places;
  std::int32_t offsets_taken = 1, reconsume_times = 0;
  std::string bound_for;  ///< Its topic, or the one for which it is parked.
  std::string group;      ///< Empty unless it is a retry or a dead letter.
  std::optional<Timestamp> due;
  bool is_commit = false, is_pop_retry = false;
  bool is_written_again = false;  ///< A timer that was rolled, or a half message that was checked.
  bool is_shared = false;         ///< It may be a copy of another, equal message.
};

/// An op record or a timer's cancellation.
struct ClosingRecord {
  LogOffset at;
  Timestamp time = 0;
  bool may_follow_lost_commit = false;  ///< Bytes are lost between the half message and it.
  bool names_topic = false;             ///< It cancels "topic+key", not the bare key.
};

/// One time for which a copy was hidden from a pop consumer's group.
struct PopPeriod {
  std::string group;
  PlaceInQueue place;
  QueueOffset first;  ///< With `from`, it names the checkpoint.
  Timestamp from = 0;
  std::optional<Timestamp> until;       ///< Absent if only the ack was found.
  std::optional<LogOffset> checkpoint;  ///< Absent also for a row of kvStore/.
  std::optional<ClosingRecord> ack;
  bool is_change = false;    ///< It replaces another, because the invisible time was changed.
  bool is_replaced = false;  ///< Its ack is then the broker's own.
};

struct ClientReport {
  TraceEntry entry;  ///< A SubAfter has the group and retries of its SubBefore, if that was found.
  LogOffset at;
  Timestamp time = 0;
  bool knows_retries = false;
};

struct MessageHistory {
  /// The copy that came furthest on the way to the topic. Null if only retries are left.
  [[nodiscard]] const MessageCopy* furthest_copy() const {
    const MessageCopy* best = nullptr;
    const auto rank = [](const MessageCopy& copy) {
      return copy.kind == MessageCopy::Kind::queued ? 2 : copy.is_undecided() ? 0 : 1;
    };
    for (const MessageCopy& copy : copies) {
      if (copy.group.empty() && (best == nullptr || rank(copy) >= rank(*best))) best = &copy;
    }
    return best;
  }

  std::string id, topic, tags, keys;
  std::vector<MessageCopy> copies;  ///< In log order, and never empty.
  std::optional<ClosingRecord> op, cancellation;
  std::vector<PopPeriod> pops;        ///< In the order in which they began.
  std::vector<ClientReport> reports;  ///< Those of consumers are in order of time.
  bool shares_id = false;  ///< Another message has the same id, so a report may be about that.
};

}  // namespace mqstore
