#pragma once

#include <chrono>

#include "libstore/io/sync_set.hpp"
#include "libstore/repair/copy_sources.hpp"
#include "libstore/repair/unfinished_copy.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

/// A copy of a store whose disk may be failing, with holes, owners and times. From before its first
/// byte until finish(), it has Store::unfinished_copy_mark(), which holds its CopyMap.
class StoreCopy {
 public:
  /// Begins a copy, or takes up an unfinished one. Throws bad_input if `output` holds anything
  /// else, if it lies inside the store, or if the store has changed since the copy was begun.
  StoreCopy(const Store& store, Path output);

  /// Durably copies what is left to copy. What stays unreadable is left as damage that a survey of
  /// the copy finds. What `-c` said goes into the copy's mqstore/broker.conf.
  void copy();
  /// Puts what stayed unreadable before the actions of the copy's repair.
  void add_unreadable(RepairReport& report) const;
  /// Once the copy is repaired: corrects the sizes in its conf that a wrong `-c` has put there.
  void save_true_sizes() const;
  /// Removes the mark, in one step.
  void finish() { unfinished_.finish(); }

 private:
  using Clock = std::chrono::steady_clock;

  void resume(std::string_view map_text);
  void save();
  [[nodiscard]] Path copy_of(const std::string& name) const;

  void make_directories();
  void read_in_passes();
  void read_pass(const std::string& name, CopyItem& item);
  void note_progress(std::int64_t bytes_written, std::int64_t bytes_passed);
  [[nodiscard]] bool disk_still_answers() const;
  void mark_damage();

  const Store& store_;
  const Path output_;
  const CopySources sources_;
  UnfinishedCopy unfinished_;
  CopyMap map_;
  io::SyncSet unsynced_;
  std::int64_t unsaved_bytes_ = 0, done_bytes_ = 0, total_bytes_ = 0;
  Clock::time_point saved_at_;
};

}  // namespace mqstore
