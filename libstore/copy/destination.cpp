#include "libstore/copy/destination.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/attributes.hpp"
#include "libstore/io/directory.hpp"

namespace mqstore {
namespace {

constexpr std::string_view kCopyMark = "mqstore copy, format 1\n";

/// All that a copy writes, and so all that it may remove.
constexpr std::array<std::string_view, 13> kPartsOfCopy{
    "commitlog",  "consumequeue", "batchconsumequeue",   "index",        "config",
    "checkpoint", "timerlog",     "timerwheel",          "rocksdbstore", "compaction",
    "kvStore",    "mqstore",      "consumequeue_rocksdb"};

}  // namespace

void Destination::check(const Store& source, const Path& root) {
  UnfinishedCopy::check_place(source, root);
  const auto mark = io::File::open_if_present(Store::unfinished_copy_mark(root));
  if (!mark) return;
  std::string text(kCopyMark.size(), '\0');
  mark->read_at(0, text);
  if (text != kCopyMark) {
    fail(ErrorKind::bad_input,
         "{} holds unfinished work of 'mqstore repair --output' or of a later mqstore; finish "
         "that, or copy into another directory",
         root.native());
  }
  for (const auto& entry : io::list_directory(root)) {
    if (entry.name == "lock" || entry.name == "lost+found" ||
        std::find(kPartsOfCopy.begin(), kPartsOfCopy.end(), entry.name) != kPartsOfCopy.end()) {
      continue;
    }
    fail(ErrorKind::bad_input,
         "{} holds an unfinished copy, but also {}, which is not part of a copy; move that away",
         root.native(), printable(entry.name));
  }
}

Destination::Destination(const Store& source, Path root)
    : root_(std::move(root)), was_absent_(!io::is_present(root_)), unfinished_(source, root_) {
  check(source, root_);
  try {
    unfinished_.write_mark(kCopyMark);
    // Whatever is made below it gets this owner, so that the source's broker can use the copy.
    io::Attributes attributes = io::attributes_of(source.root());
    attributes.mode |= static_cast<std::int64_t>(std::filesystem::perms::owner_all);
    if (!was_absent_) attributes.mode = found_.emplace(io::attributes_of(root_)).mode;
    io::set_attributes(root_, attributes);
  } catch (const Error&) {
    remove_quietly();
    throw;
  }
}

Destination::~Destination() {
  if (!is_finished_) remove_quietly();
}

void Destination::remove_quietly() const noexcept try {
  clear();
  io::remove_path(root_ / "lock");
  if (found_) io::set_attributes(root_, *found_);
  if (was_absent_ && io::list_directory(root_).empty()) io::remove_path(root_);
} catch (const std::exception&) {
  return;  // The mark goes last, so the next run removes what is left.
}

Path Destination::scratch_path() const { return Store::unfinished_copy_mark(root_) += ".scratch"; }

void Destination::clear() const {
  for (const std::string_view name : kPartsOfCopy) {
    if (io::is_present(root_ / name)) io::remove_path(root_ / name);
  }
  io::remove_path(scratch_path());
  io::sync_directory(root_);
}

void Destination::finish() {
  // Once the mark may be gone, removing a part would leave the rest to pass for a store.
  is_finished_ = true;
  unfinished_.finish();
}

}  // namespace mqstore
