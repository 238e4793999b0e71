#include "libstore/journal/journal.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/sync_set.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/journal/sparse_bytes.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

constexpr const char* kShredded = "shredded";
/// These end a journal whose directory cannot be renamed.
constexpr const char *kUndone = "undone", *kAbandoned = "abandoned";

Path journals_of(const Store& store) { return path_below(store.root(), "mqstore/repair"); }

/// It is empty between the removal of its mark and its own.
bool is_undone(const Path& directory) {
  return io::is_present(directory / kUndone) ||
         (io::is_present(directory / ".") && io::list_directory(directory).empty());
}

enum class Journals { all, in_force };

std::int64_t last_number(const Path& journals, Journals which = Journals::in_force) {
  std::int64_t last = 0;
  for (const auto& entry : io::list_directory(journals)) {
    const std::int64_t number = parse_decimal<std::int32_t>(entry.name).value_or(0);
    const Path directory = journals / entry.name;
    if (number > last && (which == Journals::all ||
                          !(is_undone(directory) || io::is_present(directory / kAbandoned)))) {
      last = number;
    }
  }
  return last;
}

void put_mark(const Path& directory, const char* mark) {
  std::ignore = io::File::open_for_writing(directory / mark);
  io::sync_directory(directory);
}

/// Returns whether there was one. Its mark is durable before the saved bytes go, and goes last.
bool remove_undone(const Path& journals) {
  bool was_there = false;
  for (const auto& journal : io::list_directory(journals)) {
    if (!parse_decimal<std::int32_t>(journal.name) || !is_undone(journals / journal.name)) continue;
    const Path directory = path_below(journals, journal.name);
    io::sync_directory(directory);
    for (const auto& entry : io::list_directory(directory)) {
      if (entry.name != kUndone) io::remove_path(directory / entry.name);
    }
    io::sync_directory(directory);
    io::remove_path(directory);
    was_there = true;
  }
  return was_there;
}

/// Where no rename leads from one mount to the other, both names are whole for a moment.
void move_whole_file(const Path& from, const Path& to) {
  if (io::try_rename_directory(from, to)) return;
  const io::File source = io::File::open(from);
  io::File copy = io::File::open_for_writing(Path(to) += StoreParts::kScratchSuffix);
  copy.resize(source.size());
  copy_range(&source, copy, {0, source.size()});
  io::set_attributes(copy.path(), io::attributes_of(from));
  copy.sync();
  io::rename_path(copy.path(), to);
  io::sync_directory(to.parent_path());
  io::remove_path(from);
}

}  // namespace

Journal::Journal(const Store& store, Path directory)
    : store_(store), parts_(store), directory_(std::move(directory)) {
  try {
    manifest_ = parse_manifest(
        io::read_file(path_below(directory_, kManifest), kMostManifestBytes).value_or(""));
    for (const Change& change : manifest_.changes) std::ignore = parts_.path_of(change.name);
  } catch (const Error& error) {
    fail(error.kind(),
         "the undo data in {} cannot be used: {}. To continue without it, move it out of the store",
         directory_.native(), error.what());
  }
  const auto& changes = manifest_.changes;
  for (std::size_t i = 1; i < changes.size(); ++i) {
    if (changes[i - 1].is_directory && !changes[i].is_directory &&
        changes[i - 1].name == changes[i].name) {
      replaced_directories_.insert(changes[i].name);
    }
  }
}

std::optional<Journal> Journal::open_last(const Store& store) {
  const Path journals = journals_of(store);
  const std::int64_t last = last_number(journals);
  if (last == 0) return std::nullopt;
  return Journal(store, path_below(journals, std::to_string(last)));
}

std::optional<Path> Journal::find_unfinished(const Store& store) {
  const Path journals = store.own_path("repair");
  const std::int64_t last = last_number(journals);
  const Path directory = journals / std::to_string(last);
  return last > 0 && !io::is_present(directory / kDone) ? std::optional(directory) : std::nullopt;
}

Path Journal::start_draft(const Store& store) {
  const Path journals = store.prepare_own_path("repair");
  io::make_directory(journals);
  io::remove_path(journals / kDraft);
  io::make_directory(journals / kDraft);
  return journals / kDraft;
}

Journal Journal::publish_draft(const Store& store) {
  const Path journals = journals_of(store);
  io::SyncSet unsynced;
  unsynced.add_tree(journals / kDraft);
  unsynced.add_directory(journals);
  unsynced.add_directory(journals.parent_path());
  unsynced.add_directory(store.root());
  unsynced.sync();
  const Path directory = journals / std::to_string(last_number(journals, Journals::all) + 1);
  io::rename_path(journals / kDraft, directory);
  return {store, directory};
}

bool Journal::discard_draft(const Store& store) {
  const Path journals = journals_of(store);
  if (!io::is_present(journals)) return false;
  const bool was_there = io::is_present(journals / kDraft);
  // The rename that ends an undo must be durable before the saved bytes go.
  if (was_there) io::sync_directory(journals);
  io::remove_path(journals / kDraft);
  const bool was_undone = remove_undone(journals);
  io::remove_if_empty(journals);
  io::remove_if_empty(journals.parent_path());
  return was_there || was_undone;
}

std::optional<io::File> Journal::open_side(const char* side, const Change& change) const {
  if (std::string_view(side) == kBefore && replaced_directories_.contains(change.name))
    return std::nullopt;
  return io::File::open_if_present(path_below(directory_, fmt::format("{}/{}", side, change.name)));
}

bool Journal::is_replaced_already(const Change& change, Direction direction) const {
  return std::ranges::any_of(replaced_directories_, [&](const std::string& name) {
    if (change.name != name && !change.name.starts_with(name + '/')) return false;
    const auto status = io::status_of(parts_.path_of(name));
    return status && status->is_directory == (direction == Direction::back);
  });
}

bool Journal::fits(const Change& change, bool is_done) const {
  const Path path = parts_.path_of(change.name);
  const auto status = io::status_of(path);
  if (!status) return !change.after.exists || (!is_done && !change.before.exists);
  if (status->is_directory != change.is_directory && replaced_directories_.contains(change.name)) {
    return !is_done || change.is_directory;
  }
  if (status->is_directory != change.is_directory || (is_done && !change.after.exists))
    return false;
  if (change.is_directory) return true;

  const io::File file = io::File::open(path);
  if (file.end_of_content() > change.content_end) return false;
  if (is_done || change.is_moved) {
    const Side& side = change.after.exists ? change.after : change.before;
    return status->size == side.size && checksum(&file, change.extents) == side.checksum;
  }
  if (is_shredded()) {
    return !change.before.exists || status->size == change.before.size ||
           status->size == change.after.size;
  }
  // Each byte is the old or the new one, or else has yet to reach a file that has grown.
  const MaybeFile before = open_side(kBefore, change), after = open_side(kAfter, change);
  const std::int64_t common_size = std::min(change.before.size, change.after.size);
  bool is_mixture = true;
  for (const io::Extent extent : change.extents) {
    for_each_difference(&file, pointer_to(before), extent,
                        [&](std::int64_t at, std::string_view found, std::string_view old) {
                          std::string new_bytes(found.size(), '\0');
                          if (after) after->read_at(at, new_bytes);
                          for (std::size_t i = 0; i < found.size(); ++i, ++at) {
                            is_mixture &= found[i] == old[i] || found[i] == new_bytes[i] ||
                                          (found[i] == 0 && at >= common_size);
                          }
                        });
  }
  return is_mixture;
}

bool Journal::fits_store() const {
  const bool is_done = io::is_present(directory_ / kDone);
  return std::all_of(manifest_.changes.begin(), manifest_.changes.end(),
                     [&](const Change& change) { return fits(change, is_done); }) &&
         fingerprint(parts_, manifest_) == manifest_.fingerprint;
}

std::int64_t Journal::fingerprint(const StoreParts& parts, const Manifest& manifest) {
  std::set<std::string> waiting;
  std::set<std::string_view> changed;
  for (const Change& change : manifest.changes) {
    changed.insert(change.name);
    if (!change.is_moved) continue;
    const Path name = change.name;
    changed.insert(*waiting.insert(name.parent_path() / kIncomingInLog / name.filename()).first);
  }
  return parts.fingerprint(changed);
}

Path Journal::waiting_place(const Change& change) const {
  if (const Path& kept_in = manifest_.kept_in; !kept_in.empty()) {
    if (!io::is_present(kept_in / kOwnInKept)) {
      fail(ErrorKind::bad_input,
           "the last change moves files to or from {}, which is gone or has lost its {}/; is its "
           "disk mounted?",
           printable(kept_in.native()), kOwnInKept);
    }
    return path_below(kept_in, change.name);
  }
  return change.after.exists ? incoming_path(store_, parts_.path_of(change.name))
                             : path_below(directory_, fmt::format("{}/{}", kBefore, change.name));
}

void Journal::move_file(const Change& change, bool into_store) const {
  const Path path = parts_.path_of(change.name), waiting = waiting_place(change);
  for (Path scratch : {path, waiting}) io::remove_path(scratch += StoreParts::kScratchSuffix);
  const Path &from = into_store ? waiting : path, &to = into_store ? path : waiting;
  if (io::is_present(from)) {
    io::make_directories(to.parent_path());
    io::sync_directory(to.parent_path().parent_path());
    if (!manifest_.kept_in.empty()) io::sync_ancestors(to.parent_path());
    move_whole_file(from, to);
  }
  if (io::is_present(waiting.parent_path())) io::sync_directory(waiting.parent_path());
}

void Journal::check_saved_bytes(Direction direction) const {
  const bool forward = direction == Direction::forward;
  for (const Change& change : manifest_.changes) {
    const Side& side = forward ? change.after : change.before;
    if (change.is_directory || (change.is_moved && !side.exists)) continue;
    MaybeFile saved = change.is_moved ? io::File::open_if_present(waiting_place(change))
                                      : open_side(forward ? kAfter : kBefore, change);
    if (change.is_moved && !saved) saved = io::File::open_if_present(parts_.path_of(change.name));
    if (checksum(pointer_to(saved), change.extents) != side.checksum ||
        (change.is_moved && !saved)) {
      fail(ErrorKind::bad_input,
           "the undo data in {} cannot be used: what it holds of {} is damaged. To continue "
           "without it, move it out of the store",
           directory_.native(), printable(change.name));
    }
  }
}

// A segment of the wrong size keeps a broker from starting. So it gets its right size only once its
// bytes are sound, and on the way back it loses that size before they are spoilt.
void Journal::make_file(const Change& change, Direction direction) const {
  const bool forward = direction == Direction::forward;
  const std::int64_t size = (forward ? change.after : change.before).size;
  const MaybeFile source = open_side(forward ? kAfter : kBefore, change);
  const Path path = parts_.path_of(change.name);
  // A broker falls back on an older .bak if it finds half a table, so a table changes in one step.
  if (StoreParts::is_text(change.name) && source && size <= kMostManifestBytes) {
    std::string content(size, '\0');
    source->read_at(0, content);
    return io::replace_file(path, content, Path(path) += StoreParts::kScratchSuffix);
  }
  io::File file = io::File::open_for_writing(path);
  if (!forward && file.size() != size) {
    file.resize(size);
    if (is_in_log(change)) file.sync();
  }
  for (const io::Extent extent : change.extents) {
    copy_range(pointer_to(source), file, {extent.begin, std::min(extent.end, size)});
  }
  if (file.size() != size) {
    if (is_in_log(change)) file.sync();
    file.resize(size);
  }
}

void Journal::make_changes(Direction direction) {
  const bool forward = direction == Direction::forward;
  std::vector<const Change*> order;
  for (const Change& change : manifest_.changes) order.push_back(&change);
  if (!forward) std::reverse(order.begin(), order.end());

  // Each part is durable before the next is touched, and in the log so is each file.
  std::optional<io::SyncSet> unsynced;
  std::int64_t moved = 0, all_moved = 0;
  for (const Change& change : manifest_.changes) all_moved += change.before.size;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Change& change = *order[i];
    const Side& side = forward ? change.after : change.before;
    // Never the last change of a part: the one that puts something in its place follows.
    if (!side.exists && is_replaced_already(change, direction)) continue;
    const Path path = parts_.path_of(change.name);
    const Path& top = parts_.top_of(change.name);
    if (change.is_moved) {
      move_file(change, side.exists);
      if (!manifest_.kept_in.empty())
        store_.report_progress(moved += change.before.size, all_moved);
    } else if (!side.exists) {
      if (StoreParts::is_text(change.name))
        io::remove_path(Path(path) += StoreParts::kScratchSuffix);
      if (!change.is_directory || io::list_directory(path).empty()) io::remove_path(path);
    } else if (change.is_directory) {
      io::make_directory(path);
    } else {
      make_file(change, direction);
    }
    if (side.exists) io::set_attributes(path, side.attributes);

    if (!unsynced) unsynced.emplace();
    if (side.exists && !change.is_directory) unsynced->add_file(path);
    unsynced->add_directory(path.parent_path());
    if (is_in_log(change) || change.is_moved || i + 1 == order.size() ||
        parts_.top_of(order[i + 1]->name) != top ||
        StoreParts::is_database_switch(order[i + 1]->name)) {
      if (!io::is_present(top)) unsynced.emplace().add_directory(store_.root());
      unsynced->sync();
      unsynced.reset();
    }
  }
}

void Journal::apply() {
  check_saved_bytes(Direction::forward);
  io::sync_directory(directory_.parent_path());
  make_changes(Direction::forward);
  if (manifest_.resync) discard_incoming(store_);
  put_mark(directory_, kDone);
}

void Journal::undo() {
  check_saved_bytes(Direction::back);
  io::remove_path(directory_ / kDone);
  io::sync_directory(directory_);
  io::sync_directory(directory_.parent_path());
  make_changes(Direction::back);
  remove();
}

void Journal::remove() {
  if (!io::try_rename_directory(directory_, directory_.parent_path() / kDraft)) {
    put_mark(directory_, kUndone);
  }
  if (manifest_.resync) {
    io::sync_directory(directory_.parent_path());
    discard_incoming(store_);
  }
  discard_draft(store_);
}

void Journal::mark_shredded(const Path& directory) { put_mark(directory, kShredded); }

bool Journal::is_shredded() const { return io::is_present(directory_ / kShredded); }

bool Journal::is_of_writer() const {
  const auto& actions = manifest_.actions;
  return !actions.empty() && actions.front().code == kWriterAction;
}

Path Journal::abandon() {
  Path kept = directory_.parent_path() / fmt::format("abandoned-{}", runtime::now());
  if (!io::try_rename_directory(directory_, kept)) {
    put_mark(directory_, kAbandoned);
    return directory_;
  }
  io::sync_directory(directory_.parent_path());
  return kept;
}

}  // namespace mqstore
