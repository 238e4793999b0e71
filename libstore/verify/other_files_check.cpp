#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/rocks/database.hpp"
#include "libstore/verify/dledger_audit.hpp"
#include "libstore/verify/other_files.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kDefaultExtFileBytes = 48 * kMiB;
constexpr BrokerVersion kFirstWithCompaction{5, 1, 0}, kFirstWithController{5, 0, 0};

/// The first file that keeps a broker from loading the directory, as a chain of files of one size.
std::optional<Path> unloadable_file(const Path& directory, std::int64_t file_bytes,
                                    io::ReadErrors* errors) {
  for (const auto& entry : io::list_directory(directory, errors)) {
    if (!entry.is_directory && (entry.size != file_bytes || !parse_decimal(entry.name))) {
      return directory / entry.name;
    }
  }
  return std::nullopt;
}

bool is_empty_and_last(const Path& file, io::ReadErrors* errors) {
  const auto entries = io::list_directory(file.parent_path(), errors);
  return !entries.empty() && entries.back().name == file.filename() && entries.back().size == 0;
}

enum class ExtUnits {
  whole,
  garbled,   ///< A unit's size is not that of its bit map. A broker loads it, and a pull may fail.
  past_end,  ///< A broker steps from unit to unit by their sizes, and must stay in the file.
};

/// A unit is: its size (2 bytes), tags code (8), store time (8), bit map's size (2), bit map.
ExtUnits read_ext_units(const Path& path, io::ReadErrors* errors) {
  constexpr std::int64_t kHeadBytes = 20, kBitMapSizeAt = 18;
  const auto file = io::File::open_if_present(path, errors);
  ExtUnits units = ExtUnits::whole;
  if (!file) return units;
  const std::int64_t size = file->size();
  std::string block(64 * kKiB, '\0');
  for (std::int64_t at = 0, begin = -std::ssize(block); at + 2 <= size;) {
    if (at + kHeadBytes > begin + std::ssize(block)) file->read_at(begin = at, block);
    const auto unit_bytes = load_be<std::int16_t>(&block[at - begin]);
    if (unit_bytes <= 0) return units;
    if (unit_bytes != kHeadBytes + load_be<std::int16_t>(&block[at - begin + kBitMapSizeAt])) {
      units = ExtUnits::garbled;
    }
    at += unit_bytes;
  }
  return ExtUnits::past_end;
}

/// A broker would give that address out again, and filter old messages by the tags of new ones.
bool lacks_newest_ext_unit(const QueueEntries& queue, const Path& directory,
                           std::int64_t file_bytes, io::ReadErrors* errors) {
  const QueueEntry last = queue.entry(queue.end_slot() - 1);
  if (!last.is_written() || !last.has_ext_address()) return false;
  std::array<char, sizeof(std::int16_t)> unit_bytes{};
  io::FileChain({directory}, file_bytes, 1, errors).read(last.tags_code - INT64_MIN, unit_bytes);
  return load_be<std::int16_t>(unit_bytes.data()) <= 0;
}

class OtherFilesCheck {
 public:
  explicit OtherFilesCheck(const Reconciliation& survey)
      : survey_(survey), store_(survey.store), conf_(store_.settings().conf) {}

  std::vector<OtherFault> check() && {
    // These are rewritten, or are empty for a moment, while a broker runs.
    if (!survey_.is_live) {
      check_ext_files();
      if (const auto& directory = store_.dledger_directory()) check_dledger(*directory);
      check_compaction();
      check_epochs();
    }
    name_unchecked();
    return std::move(faults_);
  }

 private:
  /// Without the broker's conf, the files show what it has turned on.
  [[nodiscard]] bool is_on(std::string_view key, bool by_default = false) const {
    return conf_.flag(key).value_or(by_default || store_.options().broker_conf.empty());
  }

  [[nodiscard]] std::string name_of(const Path& path) const {
    return printable(path.lexically_proximate(store_.root()).native());
  }

  OtherFault& add_error(const char* code, const Path& file, std::string message,
                        std::string fix = {}) {
    return faults_.emplace_back(OtherFault{
        {Severity::error, code, file, std::nullopt, std::move(message), std::move(fix)}});
  }

  void stop_broker(const Path& file, BrokerVersion from = {}) {
    faults_.back().obstacle = "it cannot load " + name_of(file);
    faults_.back().stops_from = from;
  }

  void check_ext_files() {
    const Path root = store_.root() / "consumequeue_ext";
    if (!is_on("enableConsumeQueueExt") || !io::is_present(root)) return;
    std::vector<const QueueVerdict*> queues;
    io::SizeWeights sizes;
    for (const QueueVerdict& queue : survey_.queues) {
      if (!queue.queue->exists || queue.kind() != QueueKind::simple) continue;
      queues.push_back(&queue);
      for (const auto& file : io::list_directory(queue_directory(root, queue.key()), errors_)) {
        if (!file.is_directory && file.size > 0) ++sizes[file.size];
      }
    }
    const auto configured = conf_.int32("mappedFileSizeConsumeQueueExt");
    const std::int64_t expected = configured.value_or(kDefaultExtFileBytes);
    const std::int64_t found = io::likeliest_file_bytes(sizes, expected, 1);
    const bool has_conf = configured || !store_.options().broker_conf.empty();
    if (has_conf && !sizes.contains(expected) && found != expected && sizes[found] > 1) {
      add_error("ext-file", root,
                fmt::format("the files have {} bytes, but the conf asks for {}", found, expected),
                fmt::format("set mappedFileSizeConsumeQueueExt={}", found));
      return stop_broker(root);
    }
    check_ext_files(root, queues, has_conf ? expected : found);
  }

  void check_ext_files(const Path& root, std::span<const QueueVerdict* const> queues,
                       std::int64_t file_bytes) {
    OtherFault fault;
    NameList names;
    Path first;
    for (const QueueVerdict* queue : queues) {
      const Path directory = queue_directory(root, queue->key());
      auto bad = unloadable_file(directory, file_bytes, errors_);
      std::optional<Path> garbled;
      for (const auto& file : io::list_directory(directory, errors_)) {
        if (bad || file.is_directory) continue;
        const ExtUnits units = read_ext_units(directory / file.name, errors_);
        if (units == ExtUnits::past_end) bad = directory / file.name;
        if (units == ExtUnits::garbled) garbled = directory / file.name;
      }
      if (bad && (fault.obstacle.empty() || fault.is_empty_last_file)) {
        fault.obstacle = "it cannot load " + name_of(*bad);
        fault.is_empty_last_file = is_empty_and_last(*bad, errors_);
      }
      if (!bad) bad = garbled;
      if (!bad && lacks_newest_ext_unit(queue->stored(), directory, file_bytes, errors_))
        bad = directory;
      if (!bad) continue;
      if (first.empty()) first = *bad;
      names.add(name_of(*bad));
      fault.set_aside.push_back(directory);
      if (!queue->disorder && !queue->is_deleted) fault.without_ext.push_back(queue);
    }
    if (first.empty()) return;
    fault.finding = {Severity::error, "ext-file", first, std::nullopt,
                     fmt::format("ext files are missing, or are not {} bytes of whole units: {}",
                                 file_bytes, names.text())};
    faults_.push_back(std::move(fault));
  }

  void check_dledger_entries(const DledgerAudit& audit) {
    if (!audit.out_of_turn && audit.right_headers.empty()) return;
    const LogOffset at =
        audit.out_of_turn ? *audit.out_of_turn : audit.right_headers.begin()->first;
    OtherFault& fault =
        add_error("dledger-entry", survey_.log.segment_at_or_after(at)->path,
                  "an entry's number or term does not fit those of its neighbours",
                  audit.out_of_turn
                      ? "put this data file back from a peer that has the same entries, then run " +
                            command_for(store_, "repair")
                      : "");
    fault.finding.offset = at.value;
    fault.ends_recovery_at = audit.breaks;
  }

  void check_dledger_index(const Path& directory, const DledgerAudit& audit) {
    const Path index = directory / "index";
    const auto& segments = survey_.log.segments();
    const bool is_read_by_start = !audit.has_index || segments.size() <= 3 ||
                                  audit.first_wrong >= segments[segments.size() - 3].start;
    if (audit.unloadable) {
      add_error(
          "dledger-index", *audit.unloadable,
          fmt::format("DLedger's index must consist of files of {} bytes, with no gap between them",
                      DledgerIndex::kFileBytes));
      stop_broker(*audit.unloadable);
    } else if (audit.out_of_turn) {
      return;
    } else if (audit.wrong_units > 0) {
      Finding& finding =
          add_error("dledger-index", index,
                    fmt::format("DLedger's index lacks the correct unit for {}; {}",
                                quantity(audit.wrong_units, "entry", "entries"),
                                is_read_by_start ? "a start reads the log from there to add them"
                                                 : "a start does not read the first of them, so "
                                                   "this node cannot pass it to the others"))
              .finding;
      finding.offset = audit.first_wrong.value;
      if (is_read_by_start) finding.severity = Severity::warning;
    } else if (audit.has_units_beyond) {
      OtherFault& fault =
          add_error("dledger-index", index, "DLedger's index continues after the log's last entry");
      fault.finding.severity = Severity::warning;
      fault.is_ahead_of_log = true;
    }
  }

  void check_dledger_log(const Path& directory) {
    const auto audit = std::make_shared<const DledgerAudit>(survey_);
    const std::size_t first_fault = faults_.size();
    check_dledger_entries(*audit);
    check_dledger_index(directory, *audit);
    if (audit->out_of_turn) return;
    if (audit->committed > audit->last) {
      add_error(
          "dledger-committed", directory / "checkpoint",
          fmt::format("entries {} to {} are recorded as committed, but the log ends before them",
                      audit->last + 1, audit->committed))
          .is_ahead_of_log = true;
    }
    for (OtherFault& fault : std::span(faults_).subspan(first_fault)) fault.dledger = audit;
  }

  void check_dledger(const Path& directory) {
    check_dledger_log(directory);
    const Path checkpoint = directory / "checkpoint", term = directory / "currterm";
    const std::string committed = read_dledger_state(checkpoint, "committedIndex", errors_);
    if (!committed.empty() && !parse_decimal(committed)) {
      add_error("dledger-state", checkpoint, "its committedIndex is not a number",
                "remove it and its .bak; the leader then tells this node what is committed");
      stop_broker(checkpoint);
    }
    if (survey_.facts.last && !parse_decimal(read_dledger_state(term, "currTerm", errors_))) {
      add_error("dledger-state", term,
                "the node's term and vote are lost, so it could vote twice in one election",
                "start this node only while the others have a leader")
          .finding.severity = Severity::warning;
    }
  }

  /// As a broker rounds them.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> compaction_file_bytes() const {
    const std::int64_t unit = entry_bytes(QueueKind::batch);
    const std::int64_t queue =
        std::max<std::int64_t>(conf_.int32("compactionCqMappedFileSize").value_or(10 * kMiB) / unit,
                               1) *
        unit;
    const std::int64_t log = conf_.int32("compactionMappedFileSize").value_or(100 * kMiB);
    const bool rounds_down = log % queue > 0 && log % queue < queue / 2;
    return {queue * (log / queue < 5 ? 5 : log / queue + (rounds_down ? 0 : 1)), queue};
  }

  void check_compacted_queue(const Path& log, const Path& queue) {
    const auto add_problem = [this](const Path& file, const char* problem) {
      add_error("compaction-file", file, problem,
                "put this queue's folders in compaction/ back from a replica or backup; they may "
                "hold the only copy of its messages");
    };
    if (!parse_decimal<std::int32_t>(log.filename().native())) {
      add_problem(log, "this folder's name is not a queue id");
      faults_.back().finding.fix = "move it out of the store";
      return stop_broker(log, kFirstWithCompaction);
    }
    if (!io::is_present(queue)) return add_problem(queue, "a compacted log has lost its queue");
    const auto [log_bytes, queue_bytes] = compaction_file_bytes();
    for (const auto& [directory, bytes] : {std::pair(log, log_bytes), {queue, queue_bytes}}) {
      const bool is_known = !store_.options().broker_conf.empty();
      if (const auto bad = unloadable_file(
              directory,
              is_known ? bytes : io::FileChain({directory}, bytes, 1, errors_).file_bytes(),
              errors_)) {
        return add_problem(
            *bad,
            "a broker does not serve this file's queue, because the file's size or name is wrong");
      }
    }
    for (const auto& [one, other] : {std::pair(log, queue), {queue, log}}) {
      for (const auto& file : io::list_directory(one, errors_)) {
        if (file.is_directory || io::is_present(other / file.name)) continue;
        add_problem(other / file.name,
                    "each compacted log file needs a queue file with the same name");
        return stop_broker(one, kFirstWithCompaction);
      }
    }
  }

  void check_compaction() {
    if (!is_on("enableCompaction", true)) return;
    const Path root = store_.root() / "compaction", logs = root / "compactionLog";
    for (const auto& topic : io::list_directory(logs, errors_)) {
      if (!topic.is_directory) continue;
      for (const auto& id : io::list_directory(logs / topic.name, errors_)) {
        if (!id.is_directory) continue;
        check_compacted_queue(logs / topic.name / id.name,
                              root / "compactionCq" / topic.name / id.name);
      }
    }
  }

  /// What is wrong with the list that a broker would go by; empty if nothing.
  [[nodiscard]] std::string problem_of(const EpochFiles& files) const {
    const auto is_out_of_order = [](const Epoch& earlier, const Epoch& later) {
      return earlier.number >= later.number || earlier.start > later.start;
    };
    const Epochs& epochs = files.epochs();
    if (!files.uses_backup()) {
      return std::adjacent_find(epochs.begin(), epochs.end(), is_out_of_order) == epochs.end()
                 ? ""
                 : "the epochs are out of order";
    }
    const auto is_absent = [](const EpochText& one) {
      return one.state == EpochText::State::absent;
    };
    // A store that is new, or new to this mode, has no epoch and no identity yet.
    if (is_absent(files.file) && is_absent(files.backup) &&
        (!survey_.facts.last || !io::is_visible(store_.root() / "brokerIdentity"))) {
      return "";
    }
    return fmt::format(
        "the list of epochs is {}, and {}", is_absent(files.file) ? "missing" : "damaged",
        epochs.empty() ? "there is no usable .bak" : "its .bak may lack the newest epoch");
  }

  void check_epochs() {
    if (role_of(store_) != StoreRole::controlled) return;
    const Path path = epoch_path(store_);
    add_unchecked(path, "where this replica cuts its log to follow its master");
    if (!conf_.text("storePathEpochFile").value_or("").empty() &&
        !own_path_in(conf_, "storePathEpochFile", store_.root()) && !io::is_present(path)) {
      return add_unchecked(conf_.path(), "the epoch file, which is outside this copy,");
    }
    const EpochFiles files = read_epochs(store_);
    const std::string problem = problem_of(files);
    if (problem.empty()) return;
    add_error("epoch-file", path,
              problem + "; a replica uses that list to decide where to cut its log",
              fmt::format("on a slave, run {}; on a master, copy the file from a replica that was "
                          "in sync with it{}",
                          command_for(store_, "resync", "--from MASTER"),
                          conf_.path().empty() ? ". If storePathEpochFile moves it, pass -c" : ""));
    if (!is_on("enableControllerMode")) return;
    if (files.file.state == EpochText::State::unparsable) {
      stop_broker(path, kFirstWithController);
    } else if (files.uses_backup() && files.backup.state == EpochText::State::unparsable) {
      stop_broker(epoch_backup_path(store_), kFirstWithController);
    }
  }

  void add_unchecked(const Path& path, std::string_view what) {
    faults_.push_back({{Severity::note, "not-checked", path, std::nullopt,
                        fmt::format("{} was not checked", what)}});
  }

  void check_that_it_opens(const Path& database) try {
    if (survey_.is_live || !rocks::holds_database(database)) return;
    std::ignore = rocks::open_database(database, errors_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) return;
    // A 5.5.0 broker starts without it, and has one even if it never uses it.
    const bool is_used = rocks::has_had_rows(database, errors_);
    faults_.push_back(
        {{is_used ? Severity::error : Severity::warning, "other-database", database, std::nullopt,
          error.what(),
          "restore it from a backup, or move it out of the store and lose its rows"}});
  }

  void name_unchecked() {
    for (const auto& [name, what] :
         {std::pair("consumequeue_ext", "the tags codes, times and bit maps in the ext files"),
          {"compaction/compactionLog", "what the compacted logs hold"},
          {"rocksdbstore", "the RocksDB database for index, timers and transactions"},
          {"kvStore", "the RocksDB database of pop consumers"},
          {"config/users", "the RocksDB database of users"},
          {"config/acls", "the RocksDB database of access rules"},
          {"brokerIdentity", "the broker's identity for the controller"}}) {
      const Path path = store_.root() / name;
      // A file, or a folder that is closed to us, has no "." that we can see.
      if (io::is_visible(path) &&
          (!io::is_visible(path / ".") || !io::list_directory(path, errors_).empty())) {
        add_unchecked(path, what);
        check_that_it_opens(path);
      }
    }
    if (!conf_.text("messageStorePlugIn").value_or("").empty()) {
      add_unchecked(conf_.path(), "what the conf's messageStorePlugIn loads");
    }
  }

  const Reconciliation& survey_;
  const Store& store_;
  const BrokerConf& conf_;
  io::ReadErrors* errors_ = store_.read_errors();
  std::vector<OtherFault> faults_;
};

}  // namespace

std::vector<OtherFault> check_other_files(const Reconciliation& store) {
  std::vector<OtherFault> faults = OtherFilesCheck(store).check();
  check_file_system(store, faults);
  return faults;
}

}  // namespace mqstore
