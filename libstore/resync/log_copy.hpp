#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/resync/log_changes.hpp"

namespace mqstore {

/// Brings the master's bytes to the replica's disks, and leaves the replica's log alone. A new
/// segment is written once, in its incoming place, and a later run goes on with what is there.
class LogCopy {
 public:
  /// Writes nothing.
  LogCopy(const LogPair& pair, const LogChanges& changes);

  /// Those that an earlier run has fetched do not count.
  [[nodiscard]] std::int64_t bytes_to_fetch() const { return bytes_to_fetch_; }
  /// What the edits take from the master, and all that they change.
  [[nodiscard]] std::int64_t bytes_to_patch() const { return bytes_to_patch_; }
  [[nodiscard]] std::int64_t bytes_edited() const { return bytes_edited_; }

  /// Durably copies the new segments. Throws io at once if a disk lacks the room for them.
  void fetch();
  /// The replica's log as it will be. It reads the copies, once they are fetched.
  [[nodiscard]] std::vector<Segment> future_log() const;
  /// After fetch().
  void stage(JournalDraft& draft) const;

 private:
  [[nodiscard]] Path waiting_path(const Segment& segment) const;
  [[nodiscard]] bool is_fetched(const Segment& segment) const;
  [[nodiscard]] std::int64_t bytes_lacking(const Segment& segment) const;
  void check_room() const;
  void prepare_directories() const;
  void fetch(const Segment& segment, std::int64_t& done_bytes) const;

  const LogPair& pair_;
  const LogChanges& changes_;
  std::string source_;  ///< Tells one master from another, and from itself after a repair.
  bool is_of_same_source_ = false, has_fetched_ = false;
  std::int64_t bytes_to_fetch_ = 0, bytes_to_patch_ = 0, bytes_edited_ = 0;
};

}  // namespace mqstore
