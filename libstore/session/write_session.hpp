#pragma once

#include <initializer_list>

#include "libstore/io/store_lock.hpp"
#include "libstore/journal/journal_draft.hpp"
#include "libstore/session/close_record.hpp"

namespace mqstore {

/// A writer's locks on a store, its use of the journal, and the ways in which it may leave
/// checkpoint and `abort`.
class WriteSession {
 public:
  using Role = io::StoreLock::Role;

  /// Takes the locks, or throws in_use. `store` must outlive this.
  WriteSession(Store& store, std::initializer_list<Role> roles);

  /// For a role that was not taken at the start.
  void take(Role role);
  [[nodiscard]] bool try_take(Role role);
  void give_up(Role role);
  /// False if another writer has the store or waits for it. Else none can come from now on.
  [[nodiscard]] bool try_exclude_others() { return lock_.try_exclude_others(); }
  [[nodiscard]] bool holds(Role role) const { return lock_.holds(role); }

  /// Applies a journal that was interrupted, and returns it. One that no longer fits the store is
  /// set aside with a warning.
  std::optional<Journal> finish_interrupted();
  /// The same for a writer, which finishes only a writer's journal and else throws damaged.
  void finish_own_interrupted();
  void apply(Journal journal);
  /// Replaces config files through the journal. `what` says why, for `repair --undo`. Returns the
  /// journal, if there was anything to write.
  std::optional<Journal> write_config(const ConfigTexts& texts, std::string what);

  /// Syncs all that a writer relies on, whoever wrote it: what a killed run left may look complete
  /// and yet be in memory only.
  void sync_everything() const;

  /// Marks the store as open, such that a broker's start would dispatch from `undispatched` on.
  /// The log must be known to be whole, since that start cuts it at the first bad record.
  void mark_open(const CommitLog& log, LogOffset undispatched);
  /// To be called before a record begins a segment while the store is open.
  void before_new_segment(Timestamp first_store_time);

  /// Leaves the store as a broker's clean shutdown does. Log, queues and index are complete and
  /// durable.
  void mark_closed(const StoreEnds& ends);

  /// Keeps a broker that starts after a crash from deleting the index.
  void protect_index();

 private:
  Store& store_;
  io::StoreLock lock_;
};

/// Names the messages that a writer has cut off.
void warn_of_lost(const Store& store, std::span<const LostMessages> lost);

}  // namespace mqstore
