#include "libstore/journal/journal_draft.hpp"

#include <algorithm>

#include "libstore/config/table_database.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/database_swap.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/journal/sparse_bytes.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kReadAndWriteBits = 0666;

/// Not durably: publishing syncs the whole draft at once.
void make_parents(const Path& path) {
  if (io::is_present(path.parent_path())) return;
  make_parents(path.parent_path());
  io::make_directory(path.parent_path());
}

/// Something new is owned like a file beside it, or else like the nearest directory above.
io::Attributes attributes_for_new(const Path& path, bool is_directory) {
  Path above = path.parent_path();
  Path model;
  const auto is_no_model = [&](const io::DirectoryEntry& beside) {
    model = above / beside.name;
    std::error_code ignored;
    return !std::filesystem::is_regular_file(model, ignored);
  };
  if (!is_directory && !io::for_each_entry(above, is_no_model)) return io::attributes_of(model);
  while (!io::is_present(above)) above = above.parent_path();
  io::Attributes attributes = io::attributes_of(above);
  if (!is_directory) attributes.mode &= kReadAndWriteBits;
  return attributes;
}

/// A journal needs only the changed part of a large staged file.
void keep_only(const io::File& staged, io::Extent changed) {
  constexpr std::int64_t kLeastSaving = 64 * kKiB;
  const std::int64_t kept = changed.end - changed.begin;
  if (staged.end_of_content() - kept < std::max(kept, kLeastSaving)) return;
  io::File part = io::File::open_for_writing(Path(staged.path()) += StoreParts::kScratchSuffix);
  copy_range(&staged, part, changed);
  io::rename_path(part.path(), staged.path());
}

}  // namespace

Change moving(std::string name, const Path& path, Side Change::*side) {
  constexpr std::int64_t kEndBytes = 4096;
  const io::File file = io::File::open(path);
  const std::int64_t end = file.end_of_content(), head = std::min(end, kEndBytes);
  Change change{.name = std::move(name),
                .content_end = end,
                .extents = {{0, head}, {std::max(head, end - kEndBytes), end}},
                .is_moved = true};
  change.*side = {true, file.size(), io::attributes_of(path), checksum(&file, change.extents)};
  return change;
}

JournalDraft::JournalDraft(const Store& store, OldBytes old_bytes)
    : store_(store),
      parts_(store),
      directory_(Journal::start_draft(store)),
      old_bytes_(old_bytes) {}

JournalDraft::~JournalDraft() {
  try {
    Journal::discard_draft(store_);
  } catch (const Error& error) {
    store_.warn(error.what());
  }
}

Path JournalDraft::side_path(const char* side, const std::string& name) const {
  Path path = directory_ / side / name;
  make_parents(path);
  return path;
}

Path JournalDraft::staged(const Path& target) const {
  return side_path(Journal::kAfter, parts_.name_of(target));
}

void JournalDraft::add_directory(const Path& directory) {
  if (io::is_present(directory) || !new_directories_.insert(directory).second) return;
  add_directory(directory.parent_path());
  manifest_.changes.push_back({.name = parts_.name_of(directory),
                               .is_directory = true,
                               .after = {true, 0, attributes_for_new(directory, true)}});
}

void JournalDraft::record(const Path& target, Change change) {
  change.name = parts_.name_of(target);
  if (const MaybeFile old = io::File::open_if_present(target)) {
    change.before = {true, old->size(), io::attributes_of(target)};
    change.content_end = old->end_of_content();
    // What a smaller size cuts off is replaced too.
    const std::int64_t covered = change.extents.empty() ? 0 : change.extents.back().end;
    const std::int64_t kept = std::max(change.after.size, covered);
    if (kept < change.before.size) change.extents.push_back({kept, change.before.size});
    if (old_bytes_ == OldBytes::saved) {
      io::File saved = io::File::open_for_writing(side_path(Journal::kBefore, change.name));
      for (const io::Extent extent : change.extents) copy_range(&*old, saved, extent);
      saved.resize(change.before.size);
      io::set_attributes(saved.path(), change.before.attributes);
      change.before.checksum = checksum(&saved, change.extents);
    }
  }
  add_with_new_bytes(std::move(change));
}

void JournalDraft::add_with_new_bytes(Change change) {
  if (const MaybeFile new_file =
          io::File::open_if_present(directory_ / Journal::kAfter / change.name)) {
    change.after.checksum = checksum(&*new_file, change.extents);
    change.content_end = std::max(change.content_end, new_file->end_of_content());
  }
  manifest_.changes.push_back(std::move(change));
}

void JournalDraft::edit(const Path& target, std::int64_t size, std::vector<io::Extent> extents,
                        std::optional<std::int64_t> modified_ns) {
  const bool is_new = !io::is_present(target);
  Side after{true, size, is_new ? attributes_for_new(target, false) : io::attributes_of(target)};
  if (is_new) {
    add_directory(target.parent_path());
    after.attributes.modified_ns =
        modified_ns ? *modified_ns : io::attributes_of(staged(target)).modified_ns;
  }
  record(target, {.after = after, .extents = std::move(extents)});
}

void JournalDraft::replace(const Path& target) {
  const io::File new_file = io::File::open(staged(target));
  const MaybeFile old = io::File::open_if_present(target);
  const std::int64_t size = new_file.size();
  std::vector<io::Extent> extents;
  for_each_difference(&new_file, pointer_to(old), {0, size},
                      [&](std::int64_t at, std::string_view bytes, std::string_view) {
                        if (extents.empty()) extents.push_back({at});
                        extents.back().end = at + std::ssize(bytes);
                      });
  if (old && old->size() == size && extents.empty()) return io::remove_path(new_file.path());
  if (StoreParts::is_text(parts_.name_of(target))) extents = {{0, size}};
  if (old && !extents.empty()) keep_only(new_file, extents.front());
  edit(target, size, std::move(extents));
}

void JournalDraft::write(const Path& target, std::string_view content) {
  io::File::open_for_writing(staged(target)).write_at(0, content);
  // As one extent, so that any later change to the file is noticed.
  const std::vector<io::Extent> whole{{0, std::ssize(content)}};
  if (!io::status_of(target).value_or(io::FileStatus{}).is_directory) {
    return edit(target, std::ssize(content), whole);
  }
  // Journal finds these two changes by their equal names, one directly after the other.
  remove(target);
  Side after{true, std::ssize(content), attributes_for_new(target, false)};
  after.attributes.modified_ns = io::attributes_of(staged(target)).modified_ns;
  add_with_new_bytes({.name = parts_.name_of(target), .after = after, .extents = whole});
}

void JournalDraft::write(const ConfigTexts& texts) {
  // Backwards, so that a .bak comes before its file, and a group before its offsets.
  const ConfigStore form = store_.settings().config_store;
  std::set<std::string_view> written;
  for (auto one = texts.rbegin(); one != texts.rend(); ++one) {
    const Path target = store_.config_path(one->first);
    if (!form.database_of(target.stem().native()).empty()) continue;  // A database has no .bak.
    if (const std::string_view database = form.database_of(one->first); !database.empty()) {
      if (!written.insert(database).second) continue;
      const Path directory = store_.config_path(database);
      write_table_database(store_, database, texts, [&](const auto& families) {
        return begin_database(*this, directory, families);
      });
      stage_database(*this, directory);
    } else if (const auto& content = one->second) {
      write(target, *content);
    } else {
      remove(target);
    }
  }
}

void JournalDraft::remove(const Path& target) {
  const auto status = io::status_of(target);
  if (!status) return;
  std::string name = parts_.name_of(target);
  if (!status->is_directory) return record(target, {});
  for (const auto& entry : io::list_directory(target)) remove(target / entry.name);
  manifest_.changes.push_back({std::move(name), true, {true, 0, io::attributes_of(target)}});
}

void JournalDraft::replace_directory(const Path& directory, std::string_view from) {
  const Path new_files = staged(directory);
  for (const auto& old : io::list_directory(directory)) {
    if (old.name >= from && !io::is_present(new_files / old.name)) remove(directory / old.name);
  }
  for (const auto& file : io::list_directory(new_files)) replace(directory / file.name);
}

void JournalDraft::move_in(const Path& target) {
  add_directory(target.parent_path());
  Change change = moving(parts_.name_of(target), incoming_path(store_, target), &Change::after);
  const std::int64_t modified_ns = change.after.attributes.modified_ns;
  change.after.attributes = attributes_for_new(target, false);
  change.after.attributes.modified_ns = modified_ns;
  manifest_.changes.push_back(std::move(change));
}

void JournalDraft::move_out(const Path& target) {
  const std::string name = parts_.name_of(target);
  make_parents(directory_ / Journal::kBefore / name);
  manifest_.changes.push_back(moving(name, target, &Change::before));
}

Journal JournalDraft::publish(const RepairReport& report, std::optional<ResyncFacts> resync) {
  manifest_.fingerprint = Journal::fingerprint(parts_, manifest_);
  manifest_.resync = resync;
  manifest_.lost = report.lost;
  manifest_.healed = report.healed;
  manifest_.warnings = report.warnings;
  manifest_.actions = report.actions;
  for (RepairAction& action : manifest_.actions)
    action.file = action.file.lexically_proximate(store_.root());
  io::File::open_for_writing(directory_ / Journal::kManifest)
      .write_at(0, print_manifest(manifest_));
  if (old_bytes_ == OldBytes::dropped) Journal::mark_shredded(directory_);
  manifest_ = {};
  return Journal::publish_draft(store_);
}

}  // namespace mqstore
