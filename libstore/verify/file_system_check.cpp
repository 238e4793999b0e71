#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/io/attributes.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/verify/other_files.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

/// A start writes its lock, checkpoint and tables, and touches a page of several sparse files.
constexpr std::int64_t kBytesForStart = 64 * kKiB;
constexpr int kDeepestBrokerFile = 4;  // compaction/compactionLog/TOPIC/ID/FILE

/// The user whom the broker is taken to run as. A volume's top often belongs to root, and is open
/// to a group; then the lock file tells.
io::Attributes owner_of(const Store& store) {
  const io::Attributes top = io::attributes_of(store.root());
  const Path lock = store.root() / "lock";
  const bool is_shared = top.owner == 0 && (top.mode & (S_IWGRP | S_IWOTH)) != 0;
  return is_shared && io::is_present(lock) ? io::attributes_of(lock) : top;
}

/// Which groups the user is in cannot be known here, so any may count, but root's only if the store
/// has it too.
bool can_write(const io::Attributes& file, bool is_directory, const io::Attributes& user) {
  const std::int64_t needed = S_IROTH | S_IWOTH | (is_directory ? S_IXOTH : 0);
  const auto allows = [&](int shift) { return ((file.mode >> shift) & needed) == needed; };
  const bool may_be_in_group = file.group != 0 || user.group == 0;
  return file.owner == user.owner ? allows(6) : (may_be_in_group && allows(3)) || allows(0);
}

class OwnerCheck {
 public:
  explicit OwnerCheck(const Store& store) : store_(store), owner_(owner_of(store)) {}

  void run(std::vector<OtherFault>& faults) {
    if (owner_.owner == 0) return;
    // A start makes `abort`.
    if (!can_write(io::attributes_of(store_.root()), true, owner_)) {
      add(store_.root(), !io::is_present(store_.abort_path()));
    }
    for (const Path& directory : store_.log_directories()) visit(directory, true);
    if (const auto& dledger = store_.dledger_directory()) {
      visit(*dledger / "data", true);
      visit(*dledger / "index", true);
    }
    for (const char* name :
         {"lock", "checkpoint", "consumequeue", "batchconsumequeue", "consumequeue_rocksdb",
          "timerlog", "timerwheel", "config/timercheck"}) {
      visit(store_.root() / name, true);
    }
    // 4.x goes on without the index files that it cannot open.
    fault_.stops_from = fault_.obstacle.empty() ? BrokerVersion{5, 1, 0} : BrokerVersion{};
    visit(store_.index_directory(), true);
    for (const char* name : {"config", "consumequeue_ext", "compaction", "rocksdbstore"}) {
      visit(store_.root() / name, false);
    }
    if (names_.count() == 0) return;
    fault_.finding.message =
        fmt::format("the store's owner, user {}, cannot write {}", owner_.owner, names_.text());
    fault_.finding.fix =
        fmt::format("give them to the broker's user: chown -R {}:{}, chmod -R u+rwX", owner_.owner,
                    owner_.group);
    faults.push_back(std::move(fault_));
  }

 private:
  /// A broker that cannot map a file for writing exits.
  void visit(const Path& path, bool are_files_mapped, int depth = 0) {
    const auto status = io::status_of(path);
    if (!status) return;
    if (!can_write(io::attributes_of(path), status->is_directory, owner_)) {
      add(path, are_files_mapped && !status->is_directory);
    }
    if (!status->is_directory || depth == kDeepestBrokerFile || !io::is_visible(path / ".")) return;
    for (const auto& entry : io::list_directory(path, store_.read_errors())) {
      if (entry.name != "timercheck") visit(path / entry.name, are_files_mapped, depth + 1);
    }
  }

  void add(const Path& path, bool stops_broker) {
    const std::string name = path.lexically_proximate(store_.root());
    if (names_.count() == 0) fault_.finding = {Severity::error, "not-writable", path};
    if (stops_broker && fault_.obstacle.empty()) {
      fault_.obstacle = fmt::format("user {} cannot write {}", owner_.owner, printable(name));
    }
    names_.add(name);
  }

  const Store& store_;
  io::Attributes owner_;
  OtherFault fault_;
  NameList names_;
};

/// A percentage from the conf, within the limits that a broker keeps it to.
std::int64_t percent_of(const Store& store, std::string_view key, int by_default, int least) {
  return std::clamp(store.settings().conf.int32(key).value_or(by_default), least, by_default);
}

void check_space(const Reconciliation& survey, std::vector<OtherFault>& faults) {
  const Store& store = survey.store;
  const io::DiskSpace disk = io::disk_space_at(store.root());
  if (disk.is_read_only) {
    faults.push_back({{Severity::note, "not-checked", store.root(), std::nullopt,
                       "free space was not checked: the store is mounted read-only here, and a "
                       "broker cannot start on such a mount"}});
    return;
  }
  const char* fix = "free some space, or enlarge the disk";
  const std::int64_t free = owner_of(store).owner == 0 ? disk.free_for_root : disk.free;
  if (disk.used > 0 && (free < kBytesForStart || !disk.has_free_inodes)) {
    faults.push_back(
        {{Severity::error, "disk-full", store.root(), std::nullopt,
          disk.has_free_inodes ? fmt::format("the disk has {} free", quantity(free, "byte"))
                               : "the disk has no free inodes",
          fix},
         "the disk is full"});
    return;
  }
  if (store.options().broker_conf.empty()) return;  // Only the conf has the limits.
  // A broker judges by the emptiest of its log directories, and by its queues.
  std::optional<std::int64_t> percent;
  for (const Path& directory : store.log_directories()) {
    if (!io::is_present(directory)) continue;
    percent = std::min(percent.value_or(100), io::disk_space_at(directory).percent_used());
  }
  percent = std::max(percent.value_or(0), disk.percent_used());
  const bool takes_none = *percent > percent_of(store, "diskSpaceWarningLevelRatio", 90, 35);
  const bool deletes = *percent > percent_of(store, "diskSpaceCleanForciblyRatio", 85, 30) &&
                       store.settings().conf.flag("cleanFileForciblyEnable").value_or(true) &&
                       survey.log.segments().size() > 1;
  if (!takes_none && !deletes) return;
  faults.push_back(
      {{Severity::warning, "disk-full", store.root(), std::nullopt,
        fmt::format("the disk is {}% full, so a broker {}{}{}", *percent,
                    takes_none ? "accepts no messages" : "", takes_none && deletes ? ", and " : "",
                    deletes ? "deletes its oldest segments, consumed or not" : ""),
        fix}});
}

}  // namespace

void check_file_system(const Reconciliation& reconciled, std::vector<OtherFault>& faults) {
  if (!reconciled.is_live) OwnerCheck(reconciled.store).run(faults);
  check_space(reconciled, faults);
}

}  // namespace mqstore
