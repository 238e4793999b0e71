#include "libstore/repair/unfinished_copy.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"

namespace mqstore {

void UnfinishedCopy::check_place(const Store& source, const Path& root) {
  const Path mark = Store::unfinished_copy_mark(root);
  const auto holds_only = [](const Path& directory, const auto& is_allowed) {
    const auto entries = io::list_directory(directory);
    return std::all_of(entries.begin(), entries.end(), is_allowed);
  };
  const auto is_start_of_mark = [&](const io::DirectoryEntry& entry) {
    return entry.name == "lock" || entry.name.starts_with(mark.filename().native());
  };
  const auto is_harmless = [&](const io::DirectoryEntry& entry) {
    return entry.name == "lost+found" || (entry.name == "lock" && entry.is_directory &&
                                          holds_only(mark.parent_path(), is_start_of_mark));
  };
  if (root.empty()) fail(ErrorKind::bad_input, "the path of the copy is empty");
  const auto status = io::status_of(root);
  if (status && !io::is_present(mark) && !(status->is_directory && holds_only(root, is_harmless))) {
    fail(ErrorKind::bad_input,
         "{} exists and is not empty; the copy needs an absent or empty directory", root.native());
  }
  std::vector<Path> parts = source.log_directories();
  parts.push_back(source.root());
  if (const auto& dledger = source.dledger_directory()) parts.push_back(*dledger);
  // Each of these may be a link to another disk.
  for (const auto& entry : io::list_directory(source.root(), source.read_errors())) {
    if (entry.is_directory) parts.push_back(source.root() / entry.name);
  }
  for (const Path& part : parts) {
    if (!io::relative_within(io::resolved(root), io::resolved(part))) continue;
    fail(ErrorKind::bad_input, "{} is inside the store; put the copy elsewhere", root.native());
  }
}

UnfinishedCopy::UnfinishedCopy(const Store& source, Path root)
    : source_(source), root_(std::move(root)) {
  check_place(source, root_);
  const Path marks = Store::unfinished_copy_mark(root_).parent_path();
  io::make_directories(root_);
  io::make_directory(marks);
  lock_.emplace(marks).acquire(io::StoreLock::Role::copy, source.options().lock_wait);
  check_place(source, root_);  // Another process may have finished the copy meanwhile.
  // A run that was killed may have left these unsynced.
  io::sync_ancestors(io::normal(marks));
}

std::optional<std::string> UnfinishedCopy::read_mark() const {
  constexpr std::int64_t kMostMarkBytes = kGiB;
  return io::read_file(Store::unfinished_copy_mark(root_), kMostMarkBytes);
}

void UnfinishedCopy::write_mark(std::string_view text) const {
  const Path mark = Store::unfinished_copy_mark(root_);
  io::replace_file(mark, text, Path(mark) += ".tmp");
}

void UnfinishedCopy::finish() {
  const Path marks = Store::unfinished_copy_mark(root_).parent_path();
  const Path own = root_ / "mqstore", spent = own / "finished-copy";
  if (io::make_directory(own)) io::sync_directory(root_);
  io::remove_path(spent);
  if (!io::try_rename_directory(marks, spent)) io::remove_path(marks);
  lock_.reset();
  io::sync_directory(root_);
  try {
    if (io::is_visible(source_.root() / "lock")) std::ignore = io::File::open_for_writing(marks);
    io::remove_path(spent);
    if (io::list_directory(own).empty()) io::remove_path(own);
  } catch (const Error& error) {
    source_.warn(error.what());  // The copy is whole all the same.
  }
}

}  // namespace mqstore
