#include "libstore/layout/recognise.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/layout/segment_head.hpp"

namespace mqstore {
namespace {

constexpr int kLevelsToLookUp = 4;  // From consumequeue/TOPIC/QUEUE/FILE.

/// Whether it is a file of a consume queue, or holds one. Those have the names of segments.
bool is_queue_or_its_file(const io::Path& path, const io::FileStatus& status) {
  if (status.is_directory) {
    for (const io::DirectoryEntry& entry : io::list_directory(path)) {
      const auto file = entry.is_directory || !start_in_name(entry.name)
                            ? std::nullopt
                            : io::status_of(path / entry.name);
      if (file) return is_queue_or_its_file(path / entry.name, *file);
    }
    return false;
  }
  return (status.size % entry_bytes(QueueKind::simple) == 0 ||
          status.size % entry_bytes(QueueKind::batch) == 0) &&
         start_in_name(path.filename().native()) && SegmentHead(path).starts_with_queue_entry();
}

bool has_queues(const io::Path& path) {
  return !io::list_directory(path / "consumequeue").empty() ||
         !io::list_directory(path / "consumequeue_rocksdb").empty() ||
         !io::list_directory(path / "batchconsumequeue").empty();
}

bool has_log_by_other_name(const io::Path& path) {
  const auto entries = io::list_directory(path);
  return std::any_of(entries.begin(), entries.end(),
                     [](const auto& entry) { return entry.name.starts_with("commitlog"); });
}

bool looks_like_store(const io::Path& path) {
  return io::is_visible(path / "commitlog") || io::is_visible(path / "consumequeue");
}

}  // namespace

bool is_vacant(const io::Path& path) {
  const auto status = io::status_of(path);
  if (!status || !status->is_directory) return !status;
  const auto entries = io::list_directory(path);
  return std::all_of(entries.begin(), entries.end(), [](const io::DirectoryEntry& entry) {
    return entry.name == "lock" || entry.name == "mqstore" || entry.name == "lost+found";
  });
}

bool is_store_without_messages(const io::Path& path) {
  return io::is_present(path / "checkpoint") && io::is_present(path / "lock") &&
         !has_log_by_other_name(path) && !has_queues(path);
}

bool lacks_only_log(const io::Path& path, bool has_conf) {
  return has_queues(path) && (has_conf || !has_log_by_other_name(path));
}

bool is_log_or_segment(const io::Path& path) {
  const auto status = io::status_of(path);
  if (!status || is_queue_or_its_file(path, *status)) return false;
  if (!status->is_directory)
    return start_in_name(path.filename().native()) || SegmentHead(path).starts_with_record();
  const auto entries = io::list_directory(path);
  return std::any_of(entries.begin(), entries.end(), [](const io::DirectoryEntry& entry) {
    return !entry.is_directory && start_in_name(entry.name);
  });
}

std::string explain_why_no_store(const io::Path& path, const io::Path& log_directory) {
  const std::string& name = path.native();
  if (!io::is_present(path)) return fmt::format("there is no store at {}: it does not exist", name);
  const io::FileStatus status = io::status_of(path).value_or(io::FileStatus{});
  const std::string_view of_queue =
      is_queue_or_its_file(path, status)
          ? "is part of a ConsumeQueue, whose entries 'mqstore dump-cq' prints. It "
          : "";
  if (io::is_present(path / "mqstore" / "repair" / "incoming")) {
    return fmt::format(
        "{} is an unfinished replica, not a store. To finish it, run the same 'mqstore resync' "
        "again",
        name);
  }
  if (io::is_present(path / "consumequeue") || io::is_present(path / "checkpoint")) {
    if (log_directory != path / "commitlog") {
      return fmt::format(
          "the log directory of {}, {}, does not exist. Mount its disk, or correct the conf", name,
          printable(log_directory.native()));
    }
    return fmt::format(
        "{} has no commitlog/. Mount its disk; or if its CommitLog is elsewhere, pass a conf that "
        "has storePathCommitLog with -c",
        name);
  }
  for (const auto& entry : io::list_directory(path)) {
    if (entry.is_directory && looks_like_store(path / entry.name)) {
      return fmt::format("{} is not a store, but there is one inside it: use {}", name,
                         (path / entry.name).native());
    }
  }
  io::Path above = io::absolute(path).lexically_normal();
  for (int level = 0; level < kLevelsToLookUp; ++level) {
    above = above.parent_path();
    if (looks_like_store(above)) {
      return fmt::format("{} {}is not a store, but is inside one: use {}", name, of_queue,
                         above.native());
    }
  }
  if (!of_queue.empty()) return fmt::format("{} {}holds no messages", name, of_queue);
  if (!status.is_directory) {
    return fmt::format(
        "{} is a file, and not a RocketMQ store. If it is an archive, unpack it and name the "
        "directory that holds commitlog/",
        name);
  }
  return fmt::format(
      "{} is not a RocketMQ store: it has no commitlog/. Name the broker's storePathRootDir; a new "
      "store needs an absent or empty directory",
      name);
}

}  // namespace mqstore
