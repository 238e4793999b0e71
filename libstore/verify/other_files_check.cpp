#include <fmt/core.h>

#include <algorithm>

#include "libstore/config/epochs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/rocks/database.hpp"
#include "libstore/verify/other_file_checker.hpp"

namespace mqstore {
namespace {

constexpr BrokerVersion kFirstWithController{5, 0, 0};

/// The controller's files, and those whose content is not checked.
class OtherFilesCheck : public OtherFileChecker {
 public:
  using OtherFileChecker::OtherFileChecker;

  void check() {
    if (!survey_.is_live) check_epochs();
    name_unchecked();
  }

 private:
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
};

}  // namespace

std::vector<OtherFault> check_other_files(const Reconciliation& reconciled) {
  std::vector<OtherFault> faults;
  // These and the epochs are rewritten, or are empty for a moment, while a broker runs.
  if (!reconciled.is_live) {
    check_ext_files(reconciled, faults);
    check_dledger_files(reconciled, faults);
    check_compaction(reconciled, faults);
  }
  OtherFilesCheck(reconciled, faults).check();
  check_file_system(reconciled, faults);
  return faults;
}

}  // namespace mqstore
