#pragma once

#include "libstore/inspect/log_difference.hpp"
#include "libstore/resync/log_changes.hpp"
#include "mqstore/resync.hpp"

// What the replica loses when it takes the log of its master.
//
//   The replica has               and the master             A resync
//   damage, stand-ins or nothing  records                    copies them
//   records                       other records (a fork)     saves the replica's, and copies
//   records                       the same, altered          the same, with a warning
//   records                       nothing more               the same, with a warning
//   records out of place          none of them               the same, with a warning
//   records                       a torn end, or stand-ins   refuses, unless that is in a fork
//   anything                      damage                     refuses
//   older segments                has let them expire        keeps them, if they lead up to its own
namespace mqstore {

/// The messages of the replica that the changes take away. Never writes, but for save().
class Discards {
 public:
  /// Fills in the fork, the discarded messages and the warnings of `report`. Throws where the
  /// table above says that a resync refuses.
  Discards(const LogPair& pair, const LogChanges& changes, ResyncReport& report);

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  /// Durably, as `dump` prints them.
  void save(const Path& file) const;

 private:
  /// Returns how many of them do not lie at their place.
  std::int64_t for_each(const std::function<void(const RecordView&)>& visit,
                        const std::function<void(const LogDifference&)>& on_difference) const;

  const LogPair& pair_;
  std::vector<Path> strays_;
  std::vector<LogRange> ranges_;
  std::int64_t bytes_ = 0;
};

}  // namespace mqstore
