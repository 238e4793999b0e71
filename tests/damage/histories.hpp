#pragma once

#include "tests/damage/chance.hpp"
#include "tests/damage/sample.hpp"

// Stores that have a part of a sample's history, or another one. `files` is a copy of the sample.
namespace mqstore::damage {

/// Zeros the log from `begin` up to `end`.
void zero_log(const Sample& sample, Files& files, std::int64_t begin, std::int64_t end);
/// Ends the log before this record. The queues go on, as after a power cut.
void cut_log(const Sample& sample, Files& files, std::size_t record);
/// Ends log and queues before this record, as on a replica that lags.
void stop_before(const Sample& sample, Files& files, std::size_t record);
/// Removes the segments before `start`. The queues of a replica that joined there begin with
/// blanks, where those of an expired log keep their entries.
void start_at(const Sample& sample, Files& files, std::int64_t start, bool has_joined_late);

/// A store that had the sample's records up to some point, and then took other messages.
struct Fork {
  enum class Kind {
    other_traffic,  ///< Its queues lag, since no entries are written for the new messages.
    look_alike,     ///< The sample's sizes, topics and queue offsets, so the queues are the same.
    rejoining,      ///< A few look-alikes, and then the sample's bytes again.
  };

  Files files;
  /// Those that the sample does not have. They borrow from `files`.
  std::vector<RawRecord> records;
};

/// `first` is the number of the first record that differs.
[[nodiscard]] Fork make_fork(const Sample& sample, std::size_t first, Fork::Kind kind,
                             Chance& chance);

}  // namespace mqstore::damage
