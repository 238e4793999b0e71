#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "libstore/search/match.hpp"
#include "libstore/search/search_pass.hpp"

namespace mqstore {

/// Nothing unless the record is a delayed, timer or half message, pending or not.
[[nodiscard]] std::optional<Pending> as_parked(const RecordView& record, const Settings& settings);

/// Visits the offsets in the half queue that an op record names.
void for_each_resolved_half(const RecordView& op, const std::function<void(QueueOffset)>& visit);

/// The delayed, timer and half messages that the broker has not yet delivered or resolved, each by
/// its newest copy. The broker's own positions are saved only now and then, so a message that they
/// leave open is still counted as done if the log holds its delivered copy. A timer is pending
/// until the log shows otherwise, even if the wheel has passed it.
class PendingMessages {
 public:
  /// With `scan_only` it uses no queue. `log` must outlive it.
  PendingMessages(const CommitLog& log, bool scan_only, DamageReport& damage);

  /// Nothing unless the record is pending. One that was parked since the constructor ran is.
  [[nodiscard]] std::optional<Pending> find(const RecordView& record) const;

  /// Those of the first `most` in the range, ascending.
  [[nodiscard]] std::vector<LogOffset> offsets(LogRange range = {},
                                               std::size_t most = SIZE_MAX) const;
  [[nodiscard]] LogOffset examined_until() const { return examined_until_; }

  struct Parked {
    LogOffset offset;
    Timestamp due = 0;
    std::uint64_t identity = 0;  ///< The same for every copy of one message.
  };

 private:
  [[nodiscard]] std::deque<Parked>::const_iterator first_from(LogOffset offset) const;

  const CommitLog& log_;
  std::deque<Parked> parked_;  ///< In log order. A vector would need twice the room to grow.
  LogOffset examined_until_;
};

}  // namespace mqstore
