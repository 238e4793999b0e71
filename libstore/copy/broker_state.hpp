#pragma once

#include "libstore/copy/record_selector.hpp"

// All of a copy besides its log, queues and index.
namespace mqstore {

/// Throws unsupported if the source holds something that this copy would silently lose, or leak.
void refuse_state_that_cannot_be_copied(const Store& source, const CopyOptions& options);

/// The saved positions that must differ in the copy: a crash left them stale, or they lie outside
/// what was copied. Call it once each queue has its end.
[[nodiscard]] std::vector<SavedPosition> positions_to_move(const Survey& source,
                                                           const RecordCopier& copied,
                                                           const CopyOptions& options);

/// Writes config/, the timer files, and what else a broker keeps. The target's log is closed.
class StateCopier {
 public:
  /// All arguments must outlive it.
  StateCopier(const Survey& source, const Store& target, const RecordSelector& selector,
              const RecordCopier& copied, const CopyOptions& options);

  /// Durable on return.
  void copy(std::span<const SavedPosition> moved);
  [[nodiscard]] std::int64_t waiting_timers() const { return waiting_timers_; }

 private:
  [[nodiscard]] bool keeps(std::string_view topic) const;
  void copy_tables();
  void list_topics();
  void narrow(nlohmann::json& table) const;
  void copy_other_config();
  void move_positions(std::span<const SavedPosition> moved);
  void rebuild_timers();
  void copy_compacted_topics();
  void write_tables();
  void copy_tree(const Path& name);

  const Survey& source_;
  const Store& target_;
  const RecordSelector& selector_;
  const RecordCopier& copied_;
  const CopyOptions& options_;
  std::set<std::string_view> topics_with_queues_;
  std::set<std::string, std::less<>> known_files_;
  ConfigTexts tables_;
  io::SyncSet unsynced_;
  std::int64_t waiting_timers_ = 0;
};

}  // namespace mqstore
