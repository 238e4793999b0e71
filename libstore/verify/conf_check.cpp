#include "libstore/verify/conf_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/conf_review.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/log_setting.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

class ConfCheck {
 public:
  ConfCheck(const Survey& survey, BrokerVersion version)
      : survey_(survey), store_(survey.store), conf_(store_.settings().conf), version_(version) {
    if (!store_.settings().unused_log_directories.empty() && !find_wrong_log_path(store_)) {
      add(Severity::warning, "conf-elsewhere",
          describe_unused_log_paths(store_) +
              ". The prediction is for a broker that finds that log");
    }
    check_table_syntax();
    check_links();
    // Our saved conf is not known to be the broker's.
    if (store_.options().broker_conf.empty()) return;
    for (std::string& remark : ignored_in(conf_, has_old_size_keys())) {
      add(Severity::warning, "conf-ignored", std::move(remark));
    }
    check_values();
    check_root();
    check_log_paths();
    check_sizes();
    check_kinds_of_files();
    check_delay_levels();
  }

  std::vector<Finding> findings;
  ConfEffect effect;

 private:
  [[nodiscard]] bool has_old_size_keys() const { return !version_.since({4, 5, 2}); }
  [[nodiscard]] Spelling spelling() const {
    return version_.since({5, 2, 0}) ? Spelling::trimmed : Spelling::untrimmed;
  }

  void add(Severity severity, const char* code, std::string message, std::string fix = {}) {
    findings.push_back(
        {severity, code, conf_.path(), std::nullopt, std::move(message), std::move(fix)});
  }

  void stop(const std::string& obstacle) {
    if (effect.obstacle.empty()) effect.obstacle = obstacle;
  }

  void check_table_syntax() {
    for (const HandEditedTable& table : survey_.config.hand_edited) {
      const std::string& refused =
          version_.since({5, 4, 0}) ? table.refusals.by_fastjson2 : table.refusals.by_fastjson1;
      if (refused.empty() || !(table.is_read_by_4x || version_.is_5x())) continue;
      if (table.stops_broker) {
        stop(fmt::format("it can read neither config/{} nor its .bak", table.name));
      }
      findings.push_back(
          {Severity::error, "config-syntax", store_.config_path(table.name), std::nullopt,
           fmt::format("{} has {}. Other releases accept that, but a {} broker takes the older "
                       ".bak instead, or else an empty table",
                       table.name, refused, version_.text()),
           "correct that line"});
    }
  }

  // To a broker such a segment is an empty file, which it accepts only at the log's end.
  void check_links() {
    const auto link = find_broken_link(store_);
    const auto start = link ? start_in_name(link->file.filename().native()) : std::nullopt;
    if (start && *start < survey_.facts.end.value && !version_.loads_what_it_can()) {
      stop(fmt::format("{} is a broken link", printable(link->file.native())));
    }
  }

  void check_values() {
    std::string why = why_unusable(conf_, has_old_size_keys());
    const bool has_controller = version_.is_5x() && conf_.flag("enableControllerMode") == true;
    if (has_controller && conf_.flag("enableDLegerCommitLog") == true) {
      why = "enableControllerMode and enableDLegerCommitLog are both true";
    } else if (!has_controller && conf_.text("brokerRole") == "SLAVE" &&
               (spelling() == Spelling::trimmed || conf_.untrimmed("brokerRole") == "SLAVE") &&
               conf_.int64("brokerId").value_or(0) <= 0) {
      why = "brokerRole is SLAVE, but brokerId is not above 0";
    }
    if (why.empty()) return;
    stop("its conf is wrong: " + why);
    add(Severity::error, "conf-unusable", why, "correct the conf");
  }

  void check_root() {
    const auto root = root_in(conf_, spelling());
    if (root && root != root_in(conf_) && names_store(conf_, store_.root())) {
      add(Severity::error, "conf-mismatch",
          fmt::format("a {} broker reads storePathRootDir as '{}', which is not this store",
                      version_.text(), printable(root->native())),
          "remove any space after the path, and write letters outside ASCII as \\uXXXX");
      effect.misses_log = !conf_.text("storePathCommitLog");
    }
    if (conf_.text("mqstoreFormat") && conf_.text("storePathRootDir") == "..") {
      add(Severity::warning, "conf-ignored",
          "its paths are relative, and a broker resolves them from its working directory, where it "
          "finds no log",
          "give the broker a conf with absolute paths");
    }
  }

  void miss_log(const std::string& why, std::string fix) {
    effect.misses_log = true;
    add(Severity::error, "conf-mismatch",
        fmt::format("{}, so it would not load that log, and would delete the ConsumeQueue entries",
                    why),
        std::move(fix));
  }

  void check_log_paths() {
    const auto& segments = survey_.log.segments();
    if (segments.empty()) return;
    if (segments.back().is_dledger) {
      if (conf_.flag("enableDLegerCommitLog") == true) {
        effect.misses_log = find_wrong_log_path(store_).has_value();
        return;
      }
      return miss_log("the CommitLog is a DLedger log, but this conf does not enable DLedger",
                      "set enableDLegerCommitLog=true and its other keys in the conf");
    }
    if (const auto wrong = find_wrong_log_path(store_)) {
      // A broker takes each file there for a segment.
      const auto entries = io::list_directory(wrong->path);
      const auto is_loaded = [&](const io::DirectoryEntry& one) {
        return !one.is_directory || !version_.skips_subdirectories();
      };
      if (store_.settings().unused_log_directories.empty()) return;
      effect.misses_log = true;
      if (std::any_of(entries.begin(), entries.end(), is_loaded) && !version_.loads_what_it_can()) {
        stop(wrong->message);
      }
    }
    if (!store_.settings().unused_log_directories.empty()) return;

    LogPaths paths = log_paths_in(conf_, store_.root(), spelling());
    if (paths.writable.empty()) {
      const auto root = root_in(conf_);
      const bool is_at_home = root && !is_default_root(*root) && !version_.since({4, 9, 4});
      paths.writable = {is_at_home ? "~/store/commitlog" : store_.root() / "commitlog"};
    }
    if (!version_.since({4, 9, 2}) && paths.writable.size() > 1) {
      return miss_log(
          "the log is in several directories, but a broker before 4.9.2 supports only one",
          "move the segments into one directory");
    }
    paths.writable.insert(paths.writable.end(), paths.read_only.begin(), paths.read_only.end());
    const std::vector<Path> read = store_.log_directories();
    const auto is_among = [](const std::vector<Path>& all, const Path& path) {
      return std::any_of(all.begin(), all.end(),
                         [&](const Path& one) { return is_same_place(one, path); });
    };
    for (const Path& directory : read) {
      if (is_among(paths.writable, directory) || !holds_segments(directory)) continue;
      const auto instead = std::find_if(paths.writable.begin(), paths.writable.end() - 1,
                                        [&](const Path& one) { return !is_among(read, one); });
      return miss_log(
          fmt::format("the log is in {}, but a {} broker looks in '{}'",
                      printable(directory.native()), version_.text(), printable(instead->native())),
          "set storePathCommitLog with no spaces, and with letters outside ASCII as \\uXXXX");
    }
  }

  void check_kinds_of_files() {
    if (auto conflict = offsets_file_conflict(store_); !conflict.empty()) {
      add(Severity::warning, "conf-mismatch", std::move(conflict),
          "set enableLmq as it was when the broker last ran");
    }
    if (auto conflict = queue_store_conflict(store_);
        !conflict.empty() && version_.since({5, 2, 0})) {
      add(Severity::warning, "conf-mismatch", std::move(conflict),
          store_.has_rocksdb_queues() ? "set storeType=defaultRocksDB in the conf"
                                      : "remove storeType from the conf");
    }
  }

  // A broker runs a delivery task only for the levels that its conf has.
  void check_delay_levels() {
    const std::int64_t levels = std::ssize(store_.settings().delays_ms);
    const auto is_beyond = [&](const QueueVerdict& one) {
      return one.key().topic == topic_name::kSchedule && one.key().queue_id >= levels;
    };
    if (std::none_of(survey_.queues.begin(), survey_.queues.end(), is_beyond)) return;
    auto positions = read_delay_positions(store_);
    std::int64_t waiting = 0;
    for (const QueueVerdict& queue : survey_.queues) {
      if (!is_beyond(queue)) continue;
      const QueueOffset next = std::max(queue.first, positions[queue.key().queue_id]);
      waiting += std::max<std::int64_t>(queue.end.value - next.value, 0);
    }
    if (waiting == 0) return;
    add(Severity::warning, "conf-mismatch",
        fmt::format("messageDelayLevel ends at level {}, so a broker never delivers {} of higher "
                    "levels",
                    levels, quantity(waiting, "waiting message")),
        "set messageDelayLevel as it was when they were sent");
  }

  void check_sizes() {
    using Files = SizeConflict::Files;
    // Files that differ from the rest of their kind are damaged, and have their own finding.
    FileSizes sizes = sample_file_sizes(store_);
    const auto settle = [](std::set<std::int64_t>& found, std::int64_t right_bytes) {
      if (!found.empty()) found = {right_bytes};
    };
    settle(sizes.segments, survey_.segment_bytes);
    if (const auto& catalog = survey_.catalog) {
      settle(sizes.queues, catalog->file_bytes(QueueKind::simple));
      settle(sizes.batch_queues, catalog->file_bytes(QueueKind::batch));
    }
    if (const auto& geometry = survey_.index.geometry()) {
      settle(sizes.index, geometry->file_bytes());
    }
    if (!version_.is_5x()) sizes.batch_queues.clear();

    for (SizeConflict& conflict : size_conflicts(conf_, has_old_size_keys(), sizes)) {
      if (conflict.files == Files::index) {
        conflict.message += ", so look-ups by key would miss messages";
      } else if (!version_.loads_what_it_can()) {
        stop(conflict.message);
      } else if (conflict.files == Files::segments) {
        effect.misses_log = true;
      }
      add(conflict.files == Files::index ? Severity::warning : Severity::error, "conf-mismatch",
          std::move(conflict.message), std::move(conflict.fix));
    }
  }

  const Survey& survey_;
  const Store& store_;
  const BrokerConf& conf_;
  BrokerVersion version_;
};

}  // namespace

ConfEffect effect_of_conf(const Survey& survey, BrokerVersion version) {
  return ConfCheck(survey, version).effect;
}

std::optional<Finding> find_other_root(const BrokerConf& conf, const Path& root) {
  const auto named = root_in(conf);
  if (!named || names_store(conf, root)) return std::nullopt;
  // Where there is no store, we may only see other mounts than the broker does.
  const bool is_store =
      io::is_visible(*named / "checkpoint") || holds_segments(*named / "commitlog");
  return Finding{
      is_store ? Severity::error : Severity::warning,
      is_store ? "conf-mismatch" : "conf-elsewhere",
      conf.path(),
      std::nullopt,
      fmt::format("storePathRootDir is {}, not {}. {}", printable(named->native()),
                  printable(root.native()),
                  is_store ? "A broker would load that store, which was not checked"
                           : "Unless a broker sees this store at that path, it begins a new one"),
      "check the store that the conf names, or correct storePathRootDir"};
}

void Diagnosis::check_conf() {
  auto findings = ConfCheck(survey_, BrokerVersion::parse(forecast().broker_version)).findings;
  if (auto wrong = find_wrong_log_setting(survey_)) {
    // The other faults may only follow from this one.
    for (Fault& fault : faults_) {
      if (fault.remedy != Remedy{}) fault.finding.fix.clear();
    }
    findings.push_back({Severity::note, "not-checked", wrong->file, std::nullopt,
                        "whatever belongs there was not checked"});
    findings.insert(findings.begin(), std::move(*wrong));
  }
  auto next = faults_.begin();
  for (Finding& finding : findings) next = faults_.insert(next, Fault{std::move(finding)}) + 1;
}

}  // namespace mqstore
