#include "libstore/journal/moving_out.hpp"

#include <fmt/core.h>

#include "libstore/io/directory.hpp"
#include "libstore/journal/journal_draft.hpp"

namespace mqstore {
namespace {

/// Nothing, and no trace, if the store's disk does not take it.
std::optional<Journal> try_publish(const Store& store, const Manifest& manifest) {
  try {
    io::File::open_for_writing(Journal::start_draft(store) / Journal::kManifest)
        .write_at(0, print_manifest(manifest));
    return Journal::publish_draft(store);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::io || Journal::find_unfinished(store)) throw;
    if (io::disk_space_at(store.root()).is_read_only) throw;
    Journal::discard_draft(store);
    return std::nullopt;
  }
}

void remove_waiting_manifest(const Path& own) {
  for (const char* name : {Journal::kManifest, Journal::kDone}) io::remove_path(own / name);
  io::sync_directory(own);
}

}  // namespace

void move_out_to(const Store& store, const Path& directory, std::span<const Path> files,
                 std::vector<RepairAction> actions) {
  const StoreParts parts(store);
  Manifest manifest{.actions = std::move(actions), .kept_in = directory};
  for (const Path& file : files) {
    manifest.changes.push_back(moving(parts.name_of(file), file, &Change::before));
  }
  manifest.fingerprint = Journal::fingerprint(parts, manifest);
  const Path own = directory / Journal::kOwnInKept;
  io::make_directories(own);
  io::sync_ancestors(own);
  remove_waiting_manifest(own);
  if (auto journal = try_publish(store, manifest)) return journal->apply();
  io::replace_file(own / Journal::kManifest, print_manifest(manifest), own / "scratch");
  finish_moving_out(store, directory);
}

std::optional<Manifest> finish_moving_out(const Store& store, const Path& directory) {
  const Path own = directory / Journal::kOwnInKept;
  if (!io::is_present(own / Journal::kManifest)) return std::nullopt;
  Journal waiting(store, own);
  const auto last = Journal::open_last(store);
  if (last && print_manifest(last->manifest()) == print_manifest(waiting.manifest())) {
    remove_waiting_manifest(own);
    return std::nullopt;
  }
  if (waiting.manifest().kept_in != directory || !waiting.fits_store()) {
    store.warn(
        fmt::format("an interrupted trim into {} does not fit the store as it is now, so it "
                    "can be neither finished nor undone; the files that it moved stay there",
                    directory.native()));
    remove_waiting_manifest(own);
    return std::nullopt;
  }
  io::sync_directory(own);
  waiting.apply();
  if (auto journal = try_publish(store, waiting.manifest())) {
    journal->apply();
    remove_waiting_manifest(own);
  } else {
    store.warn(
        "the files have been moved, but the store's disk still has no room to record that. To "
        "make this trim one that can be undone, free some space and run it again");
  }
  return waiting.manifest();
}

}  // namespace mqstore
