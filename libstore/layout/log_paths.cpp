#include "libstore/layout/log_paths.hpp"

#include <algorithm>
#include <cctype>

#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/segment_head.hpp"

namespace mqstore {
namespace {

using io::Path;

/// The bytes that were in the file, where a broker has taken each for a character.
std::string as_typed(std::string_view value) {
  std::string bytes;
  for (std::string_view rest = value; !rest.empty();) {
    const char32_t point = take_code_point(rest);
    if (point > 0xFF) return std::string(value);
    bytes += static_cast<char>(point);
  }
  return bytes;
}

bool has_drive(std::string_view text) {
  return text.size() > 1 && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
         text[1] == ':';
}

bool is_of_windows(std::string_view text) { return has_drive(text) || text.starts_with('\\'); }

Path to_path(const BrokerConf& conf, std::string text) {
  std::replace(text.begin(), text.end(), '\0', '?');
  if (is_of_windows(text)) {
    std::replace(text.begin(), text.end(), '\\', '/');
    text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
    text.insert(0, "/");
  }
  return io::normal(conf.path().parent_path() / (text.empty() ? "/" : text));
}

/// With its links followed, if they can be.
Path real_path(const Path& path) {
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(io::normal(path), error);
  return io::normal(error ? path : real);
}

std::vector<Path> spellings_of(const BrokerConf& conf, std::string_view text) {
  const std::string trimmed(trim(text)), typed = as_typed(trimmed);
  // The last is the likeliest. What was written as an escape gives no UTF-8 when taken as a byte.
  return {to_path(conf, std::string(text)), to_path(conf, trimmed), to_path(conf, typed),
          to_path(conf, is_utf8(typed) ? typed : trimmed)};
}

Path intended_among(const std::vector<Path>& spellings) {
  // A broker may have made the misspelt directory, and never written to it.
  auto found = std::find_if(spellings.rbegin(), spellings.rend(), [](const Path& one) {
    io::ReadErrors failed;
    return io::is_visible(one) && (!io::list_directory(one, &failed).empty() || !failed.empty());
  });
  return found != spellings.rend() ? *found : spellings.back();
}

class PathReader {
 public:
  PathReader(const BrokerConf& conf, const Path& store_root, Spelling spelling)
      : conf_(conf), store_root_(store_root), spelling_(spelling) {
    if (const auto root = conf.untrimmed("storePathRootDir")) roots_ = spellings_of(conf, *root);
    roots_.push_back(store_root);
  }

  LogPaths run() && {
    const std::string_view list = conf_.text("storePathCommitLog").value_or("");
    const bool has_several = list.find(',') != std::string_view::npos;
    if (has_several) {
      paths_.writable = follow_all(list);
      paths_.read_only = follow_all(conf_.text("readOnlyCommitLogStorePaths").value_or(""));
    } else if (const auto only = follow_key("storePathCommitLog")) {
      paths_.writable = {*only};
    }
    paths_.dledger_parent = follow_key("storePathDLedgerCommitLog");
    return paths_;
  }

  std::optional<Path> own_path(std::string_view key) && {
    const auto path = follow_key(key);
    return paths_.foreign ? std::nullopt : path;
  }

 private:
  [[nodiscard]] std::optional<Path> inside_store(const Path& path) const {
    for (const Path& root : roots_) {
      const auto relative = io::relative_within(path, root);
      if (relative) return *relative == "." ? store_root_ : store_root_ / *relative;
    }
    if (root_in(conf_) || is_default_root(store_root_)) return std::nullopt;
    // The conf leaves the root at its default, so this store is a copy of somebody's ~/store.
    for (Path root = path; root.has_relative_path(); root = root.parent_path()) {
      if (root != path && is_default_root(root)) return store_root_ / path.lexically_relative(root);
    }
    return std::nullopt;
  }

  Path follow(std::string_view text) {
    std::vector<Path> spellings = spellings_of(conf_, text);
    for (Path& one : spellings) one = inside_store(one).value_or(one);
    Path path = spelling_ == Spelling::intended ? intended_among(spellings) : spellings.front();
    if (!io::relative_within(path, store_root_) && !names_store(conf_, store_root_)) {
      paths_.foreign = path;
    }
    return path;
  }

  std::optional<Path> follow_key(std::string_view key) {
    const std::string_view text = conf_.untrimmed(key).value_or("");
    if (trim(text).empty()) return std::nullopt;
    return follow(spelling_ == Spelling::trimmed ? trim(text) : text);
  }

  std::vector<Path> follow_all(std::string_view list) {
    std::vector<Path> paths;
    for_each_piece(list, ',', [&](std::string_view piece) {
      if (!trim(piece).empty()) paths.push_back(follow(piece));
    });
    std::sort(paths.begin(), paths.end());
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
    return paths;
  }

  const BrokerConf& conf_;
  const Path& store_root_;
  Spelling spelling_;
  std::vector<Path> roots_;
  LogPaths paths_;
};

}  // namespace

LogPaths log_paths_in(const BrokerConf& conf, const Path& store_root, Spelling spelling) {
  return PathReader(conf, store_root, spelling).run();
}

std::optional<Path> own_path_in(const BrokerConf& conf, std::string_view key,
                                const Path& store_root) {
  if (!conf.text(key)) return std::nullopt;
  return PathReader(conf, store_root, Spelling::intended).own_path(key);
}

std::optional<Path> root_in(const BrokerConf& conf, Spelling spelling) {
  const std::string_view text = conf.untrimmed("storePathRootDir").value_or("");
  if (trim(text).empty()) return std::nullopt;
  const auto spellings = spellings_of(conf, text);
  if (spelling == Spelling::intended) return intended_among(spellings);
  return spellings[spelling == Spelling::trimmed ? 1 : 0];
}

bool is_default_root(const Path& path) {
  const Path full = io::normal(path), home = full.parent_path();
  return full.filename() == "store" && (home == "/root" || home.parent_path() == "/home");
}

bool names_store(const BrokerConf& conf, const Path& store_root) {
  const auto root = root_in(conf);
  if (!root) return is_default_root(store_root);
  return is_same_place(*root, store_root);
}

bool is_of_another_host(const BrokerConf& conf) {
  const auto root = root_in(conf);
  return root ? !io::is_visible(*root)
              : is_of_windows(conf.text("storePathCommitLog").value_or(""));
}

bool is_same_place(const Path& a, const Path& b) { return real_path(a) == real_path(b); }

bool holds_segments(const Path& directory) {
  const auto is_no_segment = [](const io::DirectoryEntry& entry) {
    return entry.is_directory || entry.size == 0 || !start_in_name(entry.name);
  };
  // What the disk fails to show may be a segment. Whoever lists the log reports that.
  io::ReadErrors failed;
  return io::is_visible(directory) &&
         (!io::for_each_entry(directory, is_no_segment, &failed) || !failed.empty());
}

bool overlaps_store(const Path& directory, const Path& store_root) {
  const Path log = real_path(directory);
  const auto names = {
      "consumequeue", "batchconsumequeue", "consumequeue_ext",    "index", "config", "timerlog",
      "compaction",   "mqstore",           "consumequeue_rocksdb"};
  return io::relative_within(real_path(store_root), log) ||
         std::any_of(names.begin(), names.end(), [&](const char* name) {
           const Path part = real_path(store_root / name);
           return io::relative_within(log, part) || io::relative_within(part, log);
         });
}

}  // namespace mqstore
