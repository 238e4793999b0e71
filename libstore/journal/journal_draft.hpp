#pragma once

#include <set>

#include "libstore/config/config_file.hpp"
#include "libstore/journal/journal.hpp"

namespace mqstore {

/// The change that renames the file at `path` into or out of the store. It exists on `side`.
[[nodiscard]] Change moving(std::string name, const Path& path, Side Change::*side);

/// Builds a journal, and leaves the store alone. The new bytes of a file are first written at their
/// own positions in staged(file); recording the change then saves the old ones. Changes will be
/// made in the order in which they are recorded. Unless it is published, the draft is removed.
class JournalDraft {
 public:
  /// Without the old bytes, a journal can be finished, but not undone.
  enum class OldBytes { saved, dropped };

  explicit JournalDraft(const Store& store, OldBytes old_bytes = OldBytes::saved);
  ~JournalDraft();
  JournalDraft(const JournalDraft&) = delete;

  /// Where the new bytes of a file or directory of the store go. Its parent exists.
  [[nodiscard]] Path staged(const Path& target) const;

  /// The file, which may be new, gets this size and the staged bytes of `extents`, which are in
  /// order. It keeps its time; a new one gets `modified_ns`, or else that of the staged file.
  void edit(const Path& target, std::int64_t size, std::vector<io::Extent> extents,
            std::optional<std::int64_t> modified_ns = {});
  /// The file becomes the staged one, unless it is that already. The staged file may then
  /// hold only what differs.
  void replace(const Path& target);
  void write(const Path& target, std::string_view content);
  void write(const ConfigTexts& texts);
  /// A file or a whole directory, if present.
  void remove(const Path& target);
  /// The directory gets the staged files, and loses all others whose name is not below `from`.
  void replace_directory(const Path& directory, std::string_view from = {});

  // These two rename a whole file, so that its bytes are not written again.
  /// `target`, which is absent, becomes the durable file at its incoming_path().
  void move_in(const Path& target);
  void move_out(const Path& target);

  [[nodiscard]] bool has_changes() const { return !manifest_.changes.empty(); }
  [[nodiscard]] Journal publish(const RepairReport& report, std::optional<ResyncFacts> resync = {});

 private:
  [[nodiscard]] Path side_path(const char* side, const std::string& name) const;
  void record(const Path& target, Change change);
  void add_with_new_bytes(Change change);
  void add_directory(const Path& directory);

  const Store& store_;
  StoreParts parts_;
  Path directory_;
  OldBytes old_bytes_;
  Manifest manifest_;
  std::set<std::string> new_directories_;
};

}  // namespace mqstore
