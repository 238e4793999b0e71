#include "libstore/verify/log_setting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/conf_review.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

bool has_entries(const QueueVerdict& queue) { return queue.stored().end_slot() > 0; }

/// The first log directory without segments, if the other files show that it had some. Of several
/// directories, one may rightly be empty.
std::optional<Path> find_absent_log_directory(const Survey& survey) {
  const Store& store = survey.store;
  const auto any_queue = [&](const auto& is) {
    return std::any_of(survey.queues.begin(), survey.queues.end(), is);
  };
  const std::vector<Path> directories = store.log_directories();
  const auto& segments = survey.log.segments();
  if (segments.empty()) {
    if (std::any_of(directories.begin(), directories.end(), holds_segments)) return std::nullopt;
    // The queues may lie on the same disk. Even the oldest log keeps its last segment.
    const bool had_log = any_queue(has_entries) ||
                         (survey.checkpoint.log_time > 0 && !survey.config.positions_ahead.empty());
    if (!had_log) return std::nullopt;
    if (store.dledger_directory()) return store.dledger_data_directory();
    const Path named = dledger_directory_in_conf(store);
    return named.empty() ? directories.front() : named;
  }
  if (store.dledger_directory() || directories.size() == 1) return std::nullopt;

  const auto is_gap = [](const Segment& a, const Segment& b) { return a.end < b.start; };
  if (std::adjacent_find(segments.begin(), segments.end(), is_gap) == segments.end() &&
      !any_queue([&](const QueueVerdict& one) { return one.last_lost >= segments.back().end; })) {
    return std::nullopt;
  }
  auto found = std::find_if_not(directories.begin(), directories.end(), io::is_present);
  if (found == directories.end()) {
    found = std::find_if_not(directories.begin(), directories.end(), holds_segments);
  }
  return found != directories.end() ? std::optional(*found) : std::nullopt;
}

Finding log_absent(const Path& directory, std::string_view evidence, std::string fix) {
  return {Severity::error,
          std::string(kLogAbsent),
          directory,
          std::nullopt,
          fmt::format("the log directory {} {}, {}", printable(directory.native()),
                      io::is_present(directory) ? "holds no segment" : "does not exist", evidence),
          std::move(fix)};
}

std::optional<Finding> find_absent_log(const Survey& survey) {
  const BrokerConf& conf = survey.store.settings().conf;
  const auto& segments = survey.log.segments();
  if (const auto absent = find_absent_log_directory(survey)) {
    const bool may_be_at_home = root_in(conf) && !conf.text("storePathCommitLog");
    return log_absent(
        *absent,
        fmt::format("and {} is missing. Most likely its disk is not mounted, or the CommitLog is "
                    "elsewhere{}. Do not start a broker: it would delete ConsumeQueue entries",
                    segments.empty() ? "the store's log" : "a part of the log",
                    may_be_at_home ? " (up to 4.9.3, in ~/store/commitlog)" : ""),
        fmt::format("mount the disk, or {}. Only if those files are lost permanently, run repair "
                    "with --log-is-gone",
                    conf.path().empty() ? "pass the broker's conf with -c"
                                        : "correct the path in the conf"));
  }
  if (segments.empty() || segments.front().start.value == 0 || segments.back().is_dledger) {
    return std::nullopt;
  }
  // Without its oldest segment a log looks expired, but a broker would have made the directory.
  for (const Path& directory : survey.store.settings().log_directories) {
    if (io::is_present(directory)) continue;
    return log_absent(directory, "and may have held the oldest part of the log",
                      "mount its disk; or create the directory, if it is new or lost permanently");
  }
  return std::nullopt;
}

/// A directory that the conf chose, with no log and with other files, which are not ours to move.
std::optional<WrongLogPath> find_directory_of_others(const Survey& survey) {
  if (!survey.log.segments().empty()) return std::nullopt;
  const auto is_foreign = [](const io::DirectoryEntry& one) {
    return one.name != "lost+found" && !start_in_name(one.name);
  };
  for (const Path& directory : survey.store.log_directories()) {
    const auto entries = io::list_directory(directory);
    if (directory == survey.store.root() / "commitlog" ||
        std::none_of(entries.begin(), entries.end(), is_foreign)) {
      continue;
    }
    return WrongLogPath{directory,
                        fmt::format("the log directory {} holds other files and no segment, so the "
                                    "path is wrong, or else its disk is not mounted",
                                    printable(directory.native())),
                        "correct storePathCommitLog in the conf, or empty that directory"};
  }
  return std::nullopt;
}

/// Where segments lie that were not read: the root, or a folder commitlog* in it or beside the log.
std::set<Path> unread_log_directories(const Store& store) {
  const std::vector<Path> read = store.log_directories();
  std::set<Path> parents{store.root()}, unread{store.root()};
  for (const Path& directory : read) parents.insert(directory.parent_path());
  for (const Path& parent : parents) {
    for (const Path& path : io::visible_paths_in(parent)) {
      if (path.filename().native().starts_with("commitlog")) unread.insert(path);
    }
  }
  std::erase_if(unread, [&](const Path& path) {
    const auto is_it = [&](const Path& one) { return is_same_place(one, path); };
    return std::any_of(read.begin(), read.end(), is_it) || io::visible_paths_in(path).empty() ||
           !io::is_visible(path / ".") || !holds_segments(path);
  });
  return unread;
}

/// As when a conf was copied from another broker of the same host, and only its root was changed.
std::optional<WrongLogPath> find_log_of_other_store(const Store& store) {
  const Path own = store.root() / "commitlog";
  for (const Path& directory : store.log_directories()) {
    const Path other = directory.parent_path();
    if (is_same_place(other, store.root()) || !io::is_visible(other / "checkpoint") ||
        !io::is_visible(other / "consumequeue") || !unread_log_directories(store).contains(own)) {
      continue;
    }
    return WrongLogPath{
        directory,
        fmt::format("the log directory {} is in another store, and this one has a log of its own",
                    printable(directory.native())),
        fmt::format("correct storePathCommitLog in the conf; or if {} is not in use, move it away",
                    printable(own.native()))};
  }
  return std::nullopt;
}

/// A directory that the conf may have left out, since it has a segment that the log lacks. One
/// from before the log's start does not count: any old backup has those.
std::optional<Finding> find_unread_segment(const Survey& survey) {
  const auto& segments = survey.log.segments();
  if (segments.empty() || segments.back().is_dledger || survey.is_live) return std::nullopt;
  std::set<std::int64_t> lacking;
  for (std::size_t i = 1; i < segments.size(); ++i) {
    if (segments[i - 1].end < segments[i].start) lacking.insert(segments[i - 1].end.value);
  }
  const LogOffset end = segments.back().end;
  if (std::any_of(survey.queues.begin(), survey.queues.end(),
                  [&](const QueueVerdict& one) { return one.last_lost >= end; })) {
    lacking.insert(end.value);
  }
  if (lacking.empty()) return std::nullopt;
  for (const Path& directory : unread_log_directories(survey.store)) {
    io::ReadErrors failed;
    for (const io::DirectoryEntry& file : io::list_directory(directory, &failed)) {
      if (!lacking.contains(start_in_name(file.name).value_or(-1))) continue;
      return Finding{
          Severity::error,
          std::string(kLogAbsent),
          directory,
          std::nullopt,
          fmt::format("{} has segment {}, which the log lacks, but it is not among the log's "
                      "directories",
                      printable(directory.native()), printable(file.name)),
          "if it belongs to the log, pass a conf that has it in storePathCommitLog; otherwise copy "
          "the missing segments back. Only if it belongs to another store, run repair with "
          "--log-is-gone"};
    }
  }
  return std::nullopt;
}

/// A broker gives segments to its log directories in turn. So a directory that is not read leaves
/// gaps of one segment, at equal distances, all along the log. Two gaps could be chance.
std::optional<Finding> find_regular_gaps(const CommitLog& log) {
  const auto& segments = log.segments();
  if (segments.empty() || segments.back().is_dledger) return std::nullopt;
  const std::int64_t size = log.segment_bytes();
  std::vector<LogOffset> gaps;
  for (std::size_t i = 1; i < segments.size(); ++i) {
    const std::int64_t missing = segments[i].start - segments[i - 1].start - size;
    if (missing > size) return std::nullopt;
    if (missing == size) gaps.push_back(segments[i - 1].start + size);
  }
  if (gaps.size() < 3) return std::nullopt;
  const std::int64_t period = gaps[1] - gaps[0];
  const auto is_uneven = [&](LogOffset one, LogOffset next) { return next - one != period; };
  if (std::adjacent_find(gaps.begin(), gaps.end(), is_uneven) != gaps.end() ||
      gaps.front() - segments.front().start >= period ||
      segments.back().start - gaps.back() >= period) {
    return std::nullopt;
  }
  return Finding{
      Severity::error,
      std::string(kLogAbsent),
      log.store().log_directories().front(),
      std::nullopt,
      fmt::format("one segment in every {} is missing. Most likely the log has a directory "
                  "that was not read",
                  period / size),
      "pass a conf that has all the log's directories in storePathCommitLog. Only if that one is "
      "lost permanently, run repair with --log-is-gone"};
}

}  // namespace

/// Operators link the store's folders to other disks, and sometimes old segments too.
std::optional<Finding> find_broken_link(const Store& store) {
  std::set<Path> paths;
  for (const char* name : {"consumequeue", "batchconsumequeue", "consumequeue_ext",
                           "consumequeue_rocksdb", "index", "config", "timerlog"}) {
    paths.insert(store.root() / name);
  }
  for (const Path& directory : store.log_directories()) {
    for (const Path& path : io::visible_paths_in(directory)) paths.insert(path);
  }
  for (const Path& path : paths) {
    std::error_code error;
    const Path target = std::filesystem::read_symlink(path, error);
    if (error ||
        std::filesystem::status(path, error).type() != std::filesystem::file_type::not_found) {
      continue;
    }
    return Finding{Severity::error,
                   "broken-link",
                   path,
                   std::nullopt,
                   fmt::format("{} is a link to {}, which does not exist. Most likely its disk is "
                               "not mounted. A broker could neither load nor write it",
                               printable(path.native()), printable(target.native())),
                   "mount the disk. Only if that is lost permanently, remove the link"};
  }
  return std::nullopt;
}

std::optional<Finding> find_wrong_log_setting(const Survey& survey) {
  auto wrong = find_wrong_log_path(survey.store);
  if (!wrong) wrong = find_directory_of_others(survey);
  if (!wrong) wrong = find_log_of_other_store(survey.store);
  if (wrong) {
    return Finding{Severity::error, "log-path",     wrong->path,
                   std::nullopt,    wrong->message, wrong->fix};
  }
  // The link comes first, since --log-is-gone does not overrule it.
  if (auto link = find_broken_link(survey.store)) return link;
  if (auto absent = find_absent_log(survey)) return absent;
  if (auto unread = find_unread_segment(survey)) return unread;
  return survey.is_live ? std::nullopt : find_regular_gaps(survey.log);
}

bool may_have_wrong_log_setting(const Store& store) {
  const auto directories = store.dledger_directory() ? std::vector{store.dledger_data_directory()}
                                                     : store.log_directories();
  return find_wrong_log_path(store) || find_broken_link(store) ||
         !unread_log_directories(store).empty() ||
         !std::all_of(directories.begin(), directories.end(), holds_segments) ||
         find_regular_gaps(CommitLog(store));
}

void refuse_wrong_log_setting(const Survey& survey, bool log_is_gone,
                              std::span<const Path> sources) {
  const auto wrong = find_wrong_log_setting(survey);
  if (!wrong) return;
  const auto is_its_folder = [&](const Path& source) { return is_same_place(source, wrong->file); };
  if (wrong->code == kLogAbsent &&
      (log_is_gone || std::any_of(sources.begin(), sources.end(), is_its_folder))) {
    return;
  }
  fail(wrong->code == kLogAbsent ? ErrorKind::damaged : ErrorKind::bad_input,
       "{}. Nothing was changed; {}", wrong->message, wrong->fix);
}

}  // namespace mqstore
