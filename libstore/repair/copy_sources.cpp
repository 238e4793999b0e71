#include "libstore/repair/copy_sources.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/journal/journal.hpp"

namespace mqstore {
namespace {

constexpr int kDeepestDirectory = 16, kListingAttempts = 3;

/// Halfway through a repair, some records may lie only in its journal. A writer's has none.
std::string interrupted_repair_of(const Store& store) {
  try {
    const auto journal = Journal::find_unfinished(store) ? Journal::open_last(store) : std::nullopt;
    return journal && !journal->is_of_writer() ? journal->directory().filename().native() : "";
  } catch (const Error& error) {
    store.warn(fmt::format("the undo data is left out of the copy: {}", error.what()));
    return {};
  }
}

std::string joined(const std::string& directory, const std::string& name) {
  return directory.empty() ? name : directory + '/' + name;
}

[[noreturn]] void refuse_unlisted(const Path& directory) {
  fail(ErrorKind::io,
       "I/O error: the disk fails to list {}, so the log cannot be found. Copy the whole disk "
       "with ddrescue, check that copy with fsck, and repair the store in it",
       printable(directory.native()));
}

}  // namespace

bool CopySources::is_left_out(std::string_view name) const {
  if (name == "mqstore/repair") return interrupted_repair_.empty();
  if (Path(name).parent_path() == "mqstore/repair") {
    return Path(name).filename() != interrupted_repair_;
  }
  return name == "lock" || name == "lost+found" || name == "mqstore/closed";
}

CopySources::CopySources(const Store& store)
    : store_(store), interrupted_repair_(interrupted_repair_of(store)) {
  if (!add_content(store.root(), "", 0)) refuse_unlisted(store.root());
  for (const Path& directory : store.log_directories()) add_log(directory, "commitlog");
  if (const auto& dledger = store.dledger_directory()) add_log(*dledger, dledger->filename());
  for (const auto& [path, name] : {std::pair(epoch_path(store), "epochFileCheckpoint"),
                                   {epoch_backup_path(store), "epochFileCheckpoint.bak"}}) {
    if (io::relative_within(path, store.root())) continue;
    items_.erase(name);
    outside_files_[name] = path;
    add(path, name, 1);
  }
  for (const auto& [name, item] : items_) {
    if (item.kind == CopyItem::Kind::unlisted_directory && is_in_log(name) &&
        !name.ends_with("/index")) {
      refuse_unlisted(original_of(name));
    }
  }
}

void CopySources::add_log(const Path& directory, const std::string& wanted_name) {
  if (const auto relative = io::relative_within(directory, store_.root())) {
    log_names_[directory] = *relative;
    return;
  }
  const auto is_taken = [this](const std::string& name) {
    return items_.contains(name) ||
           std::any_of(log_names_.begin(), log_names_.end(),
                       [&](const auto& log) { return log.second == name; });
  };
  std::string name = wanted_name;
  for (int n = 2; is_taken(name); ++n) name = fmt::format("{}-{}", wanted_name, n);
  log_names_[directory] = name;
  if (io::is_present(directory)) add(directory, name, 1);
}

void CopySources::add(const Path& path, const std::string& name, int depth) {
  namespace fs = std::filesystem;
  if (depth > kDeepestDirectory) {
    fail(ErrorKind::io, "the links at {} form a loop", path.native());
  }
  if (!io::is_present(path)) return;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (!fs::is_directory(status) && !fs::is_regular_file(status)) return;
  CopyItem& item = items_[name] = {.attributes = io::attributes_of(path)};
  if (fs::is_directory(status)) {
    const bool is_listed = add_content(path, name, depth);
    item.kind = is_listed ? CopyItem::Kind::directory : CopyItem::Kind::unlisted_directory;
  } else {
    item.size = io::status_of(path).value_or(io::FileStatus{}).size;
    if (item.size > 0) item.missing = {{0, item.size}};
  }
}

bool CopySources::add_content(const Path& directory, const std::string& name, int depth) {
  for (int attempt = 1;; ++attempt) {
    io::ReadErrors errors;
    const auto entries = io::list_directory(directory, &errors);
    if (!errors.empty() && attempt < kListingAttempts) continue;
    for (const auto& entry : entries) {
      const std::string inner = joined(name, entry.name);
      if (!is_left_out(inner)) add(directory / entry.name, inner, depth + 1);
    }
    for (const auto& place : errors.all()) {
      const std::string inner = joined(name, place.first.filename());
      if (place.first == directory || is_left_out(inner)) continue;
      items_[inner] = {.kind = CopyItem::Kind::unexamined};
    }
    return !errors.has(directory);
  }
}

Path CopySources::original_of(const std::string& name) const {
  if (const auto file = outside_files_.find(name); file != outside_files_.end())
    return file->second;
  for (const auto& [directory, top] : log_names_) {
    if (name == top) return directory;
    if (name.starts_with(top + '/')) return directory / name.substr(top.size() + 1);
  }
  return store_.root() / name;
}

bool CopySources::is_in_log(const std::string& name) const {
  return std::any_of(log_names_.begin(), log_names_.end(), [&](const auto& log) {
    return name == log.second || name.starts_with(log.second + '/') ||
           (log.second == "." && name.find('/') == std::string::npos);
  });
}

Settings CopySources::settings_for(const Path& output) const {
  Settings settings = store_.settings();
  for (auto* directories : {&settings.log_directories, &settings.read_only_log_directories}) {
    for (Path& directory : *directories) directory = output / log_names_.at(directory);
  }
  return settings;
}

bool is_hidden(const CopyItems& items, std::string_view name) {
  for (Path at = name; at.has_relative_path(); at = at.parent_path()) {
    const auto found = items.find(at.native());
    if (found == items.end()) continue;
    const CopyItem::Kind kind = found->second.kind;
    return kind == CopyItem::Kind::unexamined ||
           (kind == CopyItem::Kind::unlisted_directory && at.native() != name);
  }
  return false;
}

}  // namespace mqstore
