#pragma once

#include <optional>
#include <set>

#include "libstore/journal/manifest.hpp"
#include "libstore/journal/store_parts.hpp"

// STORE/mqstore/repair/N/ holds change number N: a manifest, the changed bytes of each file as they
// were (before/) and as they become (after/), and `done` once the store has them. It is built as
// draft/ and appears whole, before the store is touched. Going either way only copies from one side
// into the store, so it can be interrupted and repeated at will, and works across file systems.
// A whole segment is not copied but renamed: in from incoming.hpp's place, or out to before/.
namespace mqstore {

/// The one way to overwrite or remove what a store holds. Whatever it reads from the journal is
/// untrusted. To change anything, the caller holds the store's locks.
class Journal {
 public:
  static constexpr const char *kBefore = "before", *kAfter = "after", *kManifest = "manifest",
                              *kDone = "done", *kDraft = "draft";
  static constexpr std::int64_t kMostManifestBytes = 128 * kMiB;
  /// This directory marks a Manifest::kept_in. No file is moved to or from a place without it.
  static constexpr const char* kOwnInKept = "mqstore-trim";
  /// The code of the first action, unless `repair` made the journal.
  static constexpr const char* kWriterAction = "by-writer";

  /// Throws bad_input if it is damaged.
  Journal(const Store& store, Path directory);

  /// The newest; nothing if there is none. Throws bad_input if it is damaged.
  [[nodiscard]] static std::optional<Journal> open_last(const Store& store);
  /// The directory of the newest, if it was interrupted.
  [[nodiscard]] static std::optional<Path> find_unfinished(const Store& store);

  /// An empty directory in which to build the next.
  [[nodiscard]] static Path start_draft(const Store& store);
  /// Makes the draft durable, and then the newest journal.
  [[nodiscard]] static Journal publish_draft(const Store& store);
  /// Also removes what an undo has left. Returns whether there was either.
  static bool discard_draft(const Store& store);

  /// Durably notes that the journal or draft in `directory` lacks old bytes, and cannot be undone.
  static void mark_shredded(const Path& directory);

  /// Of the files that the changes leave alone.
  [[nodiscard]] static std::int64_t fingerprint(const StoreParts& parts, const Manifest& manifest);

  [[nodiscard]] const Path& directory() const { return directory_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }

  [[nodiscard]] bool is_of_writer() const;
  [[nodiscard]] bool is_shredded() const;
  /// Whether the store is as this change left it, finished or not.
  [[nodiscard]] bool fits_store() const;

  void apply();
  /// Also removes the journal.
  void undo();
  /// Removes a journal that has been applied or undone, and leaves the store as it is.
  void remove();
  /// Keeps what it saved under another name, and returns that. It can no longer be undone.
  Path abandon();

 private:
  enum class Direction { forward, back };

  [[nodiscard]] std::optional<io::File> open_side(const char* side, const Change& change) const;
  [[nodiscard]] bool fits(const Change& change, bool is_done) const;
  void check_saved_bytes(Direction direction) const;
  void make_changes(Direction direction);
  /// Whether an earlier run has put a file in the place of this directory, or the reverse.
  [[nodiscard]] bool is_replaced_already(const Change& change, Direction direction) const;
  /// Where a moved file lies while it is not in the store.
  [[nodiscard]] Path waiting_place(const Change& change) const;
  void move_file(const Change& change, bool into_store) const;
  void make_file(const Change& change, Direction direction) const;

  const Store& store_;
  StoreParts parts_;
  Path directory_;
  Manifest manifest_;
  std::set<std::string> replaced_directories_;  ///< A file of the same name takes their place.
};

}  // namespace mqstore
