#include "libstore/journal/store_parts.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/text.hpp"
#include "formats/timer_layout.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/sparse_bytes.hpp"

namespace mqstore {
namespace {

constexpr int kDeepestFile = 3;  // consumequeue/TOPIC/ID/FILE
constexpr std::int64_t kEndBytes = 4 * kKiB;

std::uint64_t fingerprint_of(const Path& path, const std::string& name, int depth,
                             const std::set<std::string_view>& except) {
  const auto status = io::status_of(path);
  if (!status || depth > kDeepestFile) return 0;
  if (status->is_directory) {
    std::uint64_t sum = 0;
    for (const auto& entry : io::list_directory(path)) {
      sum += fingerprint_of(path / entry.name, name + '/' + entry.name, depth + 1, except);
    }
    return sum;
  }
  if (except.contains(name) || name.ends_with(StoreParts::kScratchSuffix) || name == "settings") {
    return 0;
  }
  const io::File file = io::File::open(path);
  const std::int64_t end = status->size == 0 ? 0 : file.end_of_content();
  const std::int64_t head = name.starts_with("config/") ? end : std::min(end, kEndBytes);
  const std::array<io::Extent, 2> ends{{{0, head}, {std::max(head, end - kEndBytes), end}}};
  return masked_crc32(fmt::format("{} {} {}", name, status->size, checksum(&file, ends)));
}

}  // namespace

StoreParts::StoreParts(const Store& store) : root_(store.root()) {
  for (const Path& directory : store.log_directories()) {
    parts_.push_back(
        {parts_.empty() ? "commitlog" : fmt::format("commitlog.{}", parts_.size()), directory});
  }
  if (store.dledger_directory()) parts_.push_back({"dledger", store.dledger_data_directory()});
  for (const char* name : {"consumequeue", "batchconsumequeue", "consumequeue_rocksdb", "index",
                           "config", "checkpoint", "abort"}) {
    parts_.push_back({name, store.root() / name});
  }
  parts_.push_back({"settings", store.settings_path()});
  parts_.push_back({"refused-records", store.own_path("refused-records"), false});
  parts_.push_back({"consumequeue_ext", store.root() / "consumequeue_ext", false});
  if (const auto& dledger = store.dledger_directory()) {
    parts_.push_back({"dledger-index", *dledger / "index", false});
    parts_.push_back({"dledger-checkpoint", *dledger / "checkpoint", false});
    parts_.push_back({"dledger-checkpoint.bak", *dledger / "checkpoint.bak", false});
  }
  parts_.push_back({"epochs", epoch_path(store), false});
  parts_.push_back({"epochs.bak", epoch_backup_path(store), false});
  for (const char* name : {"timerlog", "timerwheel"})
    parts_.push_back({name, store.root() / name, false});
}

std::string StoreParts::name_of(const Path& path) const {
  const Path own_name = path.filename();
  if (timer_snapshot_position(own_name.native()) && path == root_ / own_name) return own_name;
  for (const Part& part : parts_) {
    const Path relative = path.lexically_relative(part.top);
    if (relative.empty() || *relative.begin() == "..") continue;
    std::string name = relative == "." ? part.name : part.name + '/' + relative.native();
    if (name.find('\n') != std::string::npos) break;
    std::ignore = path_of(name);
    return name;
  }
  fail(ErrorKind::unsupported, "repair cannot handle the name {}; move it out of the store",
       printable(path.native()));
}

Path StoreParts::top_of(std::string_view name) const {
  const std::string_view first = name.substr(0, name.find('/'));
  if (timer_snapshot_position(name)) return root_ / name;
  for (const Part& part : parts_) {
    if (part.name == first) return part.top;
  }
  fail(ErrorKind::bad_input,
       "'{}' is not part of this store; if the repair was run with -c, pass the same conf",
       printable(name));
}

Path StoreParts::path_of(std::string_view name) const {
  const std::size_t slash = name.find('/');
  return slash == std::string_view::npos ? top_of(name)
                                         : path_below(top_of(name), name.substr(slash + 1));
}

std::int64_t StoreParts::fingerprint(const std::set<std::string_view>& except) const {
  std::uint64_t sum = 0;
  for (const Part& part : parts_) {
    if (part.is_in_fingerprint) sum += fingerprint_of(part.top, part.name, 0, except);
  }
  return static_cast<std::int64_t>(sum);
}

Path path_below(const Path& top, std::string_view relative) {
  namespace fs = std::filesystem;
  Path path = top;
  std::string_view rest = relative;
  do {
    const std::string_view step = take_until(rest, '/');
    if (step.empty() || step == "." || step == ".." || step.find('\0') != std::string_view::npos) {
      fail(ErrorKind::bad_input, "the name '{}' points outside {}", printable(relative),
           top.native());
    }
    path /= step;
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(path, absent);
    if (fs::exists(status) && !fs::is_regular_file(status) && !fs::is_directory(status)) {
      fail(ErrorKind::unsupported,
           "{} is a link or special file, which repair does not follow; put a plain file or "
           "directory in its place, or move it out of the store",
           printable(path.native()));
    }
  } while (!rest.empty());
  return path;
}

}  // namespace mqstore
