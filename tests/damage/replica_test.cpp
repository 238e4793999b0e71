#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "tests/damage/follow_oracle.hpp"
#include "tests/damage/harness.hpp"
#include "tests/damage/heal_oracle.hpp"

// Two or three copies are harmed and compared. The first is healed from the others, and those are
// then made to follow it.
namespace mqstore::damage {
namespace {

/// All that a plan promises.
std::string summary_of(const RepairReport& report) {
  std::string text = fmt::format("healed {}", report.healed);
  for (const RepairAction& action : report.actions) text += "; " + action.code;
  for (const LostMessages& lost : report.lost) {
    text += fmt::format("; {}/{}/{}+{}", lost.queue.topic, lost.queue.queue_id, lost.first.value,
                        lost.count);
  }
  return text;
}

class ReplicaCase {
 public:
  ReplicaCase(Sample& sample, std::uint64_t seed)
      : sample_(sample),
        seed_(seed),
        replicas_(
            replicas_at_random(sample, seed, [this](Files& files) { return repair_alone(files); })),
        first_(replicas_.copies[0]) {
    sample.put_on_disk(first_.files);
    keep_if_asked("0/store", first_.files, sample.options);
    choices_.log_is_gone = has_empty_log_directory(first_.files);
    for (std::size_t number = 1; number < replicas_.copies.size(); ++number) {
      const Replica& copy = replicas_.copies[number];
      others_.emplace_back(sample.options).put_on_disk(copy.files);
      keep_if_asked(fmt::format("{}/store", number), copy.files, sample.options);
      for (const std::string& part : copy.parts) {
        choices_.from.push_back(part.empty() ? others_.back().store : others_.back().store / part);
      }
    }
  }

  [[nodiscard]] const std::string& story() const { return replicas_.story; }

  /// Returns what is to be counted about it.
  std::set<std::string> run() {
    compare_before();
    if (const auto report = attempt(false)) {
      judge(sample_.store, sample_.options, sample_.read_disk(), *report);
      if (!report->actions.empty()) undo_repair(sample_.store, sample_.options);
      require_same(sample_.read_disk(), first_.files, "undo does not restore the bytes");
    } else if (const auto of_copy = first_.unreadable.empty() ? std::nullopt : attempt(true)) {
      counted_.insert("(repaired as a copy, because of read errors)");
      judge(sample_.spare_path(), {.jobs = 1}, read_files(sample_.spare_path()), *of_copy);
      require_same(sample_.read_disk(), first_.files, "the copy has changed its source");
    } else {
      counted_.insert("refused, since no peer has what a DLedger log lacks");
    }
    return counted_;
  }

 private:
  std::optional<RepairReport> repair_alone(Files& files) {
    sample_.put_on_disk(files);
    try {
      const RepairReport report =
          repair(sample_.store, {.log_is_gone = has_empty_log_directory(files)}, sample_.options);
      files = sample_.read_disk();
      return report;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  [[nodiscard]] io::ReadObserver all_failing_reads() const {
    std::vector<Unreadable> ranges;
    for (std::size_t number = 0; number < replicas_.copies.size(); ++number) {
      for (Unreadable range : replicas_.copies[number].unreadable) {
        range.file = (number == 0 ? sample_.store : others_[number - 1].store) / range.file;
        ranges.push_back(range);
      }
    }
    return failing_reads({}, ranges);
  }

  void compare_before() {
    const Replica& second = replicas_.copies[1];
    if (has_empty_log_directory(first_.files) || has_empty_log_directory(second.files)) return;
    const testing::ObservingReads failing(all_failing_reads());
    StoreOptions options = sample_.options;
    options.on_read_error = [](const Path&, std::int64_t) {};
    judge_comparison(sample_, replicas_.fork, first_.readable, second.readable,
                     compare_stores(sample_.store, others_[0].store, 0, options));
  }

  /// Nothing if the repair is rightly refused.
  std::optional<RepairReport> attempt(bool copies) {
    if (copies) std::filesystem::remove_all(sample_.spare_path());
    try {
      const testing::ObservingReads failing(all_failing_reads());
      if (copies)
        return repair_copy(sample_.store, sample_.spare_path(), choices_, sample_.options);
      const std::string plan =
          seed_ % 3 == 0 ? summary_of(plan_repair(sample_.store, choices_, sample_.options)) : "";
      const RepairReport report = repair(sample_.store, choices_, sample_.options);
      if (!plan.empty() && plan != summary_of(report)) {
        throw Broken("the plan is not what is done", plan + " / " + summary_of(report));
      }
      return report;
    } catch (const Error& error) {
      require_same(sample_.read_disk(), first_.files, "a refused repair has changed the store");
      const bool is_for_reads =
          error.kind() == ErrorKind::io && !first_.unreadable.empty() && !copies;
      const bool is_for_dledger = error.kind() == ErrorKind::unsupported && sample_.is_dledger &&
                                  lacks_a_record_for_good(sample_, replicas_);
      if (is_for_reads || is_for_dledger) return std::nullopt;
      throw Broken("the repair is refused", error.what());
    }
  }

  /// A flipped bit in a table can make valid JSON that says something else.
  void require_damaged_table(const Finding& left, const std::string& what) const {
    const std::string table = "config/" + left.file.filename().native();
    const auto is_damaged = [&](const Replica& copy) {
      return copy.readable.contains(table) && sample_.files.contains(table) &&
             *copy.readable.at(table) != *sample_.files.at(table);
    };
    if (std::none_of(replicas_.copies.begin(), replicas_.copies.end(), is_damaged)) {
      throw Broken(what + " leaves " + left.code, left.message);
    }
  }

  void judge(const Path& store, const StoreOptions& options, const Files& repaired,
             const RepairReport& report) {
    for (std::size_t number = 0; number < others_.size(); ++number) {
      require_same(others_[number].read_disk(), replicas_.copies[number + 1].files,
                   "a source is changed");
      if (std::filesystem::exists(others_[number].store / "mqstore") ||
          std::filesystem::exists(others_[number].store / "lock")) {
        throw Broken("a source is changed", "it has a new file");
      }
    }
    std::set<std::string> exceptions = judge_healing(sample_, replicas_, repaired, report);
    for (const Finding& left : report.unmended) {
      if (leaves_damage(sample_, report)) break;
      require_damaged_table(left, "the repair");
      exceptions.insert("exit 4, since a damaged table is left to the operator: " + left.code);
    }
    counted_.merge(exceptions.empty() ? std::set<std::string>{"exact"} : exceptions);
    if (report.healed > 0) counted_.insert("(messages were healed)");
    if (!replicas_.fork.records.empty()) counted_.insert("(a source had a fork)");
    if (!report.unmended.empty()) return;
    require_nothing_left(store, options);
    // One replica is enough for a case, since they are harmed alike.
    follow(store, options, repaired, seed_ % others_.size());
  }

  void follow(const Path& master, const StoreOptions& options, const Files& master_files,
              std::size_t number) {
    StoreOnDisk& replica = others_[number];
    Damaged before = replicas_.copies[number + 1];
    if (seed_ % 11 == 0) replica.put_on_disk((before = {}).files);
    const ResyncChoices choices{.master_conf = options.broker_conf};
    ResyncReport report;
    try {
      report = resync(replica.store, master, choices, replica.options);
    } catch (const Error& error) {
      require_same(replica.read_disk(), before.files, "a refused resync has changed the replica");
      const char* obstacle =
          obstacle_to_resync(sample_, replicas_.fork, master_files, before.files);
      if (obstacle == nullptr || error.kind() == ErrorKind::io) {
        throw Broken("the resync is refused", error.what());
      }
      counted_.insert(std::string("resync refused, since ") + obstacle);
      return;
    }
    require_same(read_files(master), master_files, "a resync has changed the master");
    judge_resync(sample_, replicas_.fork, master_files, before.files, replica.read_disk(), report);
    const VerifyReport found = verify(replica.store, {}, replica.options);
    for (const Finding& finding : found.findings) {
      if (finding.severity == Severity::error) require_damaged_table(finding, "the resync");
    }
    // One conf counts for both stores, and a repaired copy may have other log directories.
    if (!options.broker_conf.empty()) {
      const Comparison after = compare_stores(master, replica.store, 0, options);
      if (after.first_difference || after.a.only_here > 0 || after.fork_offset) {
        throw Broken("equal logs are said to differ", "after a resync");
      }
    }
    if (!report.actions.empty()) undo_repair(replica.store, replica.options);
    Files undone = replica.read_disk();
    // A new replica may keep the empty folders that were made for its log.
    if (before.files.empty()) std::erase_if(undone, [](const auto& file) { return !file.second; });
    require_same(undone, before.files, "undo does not take a resync back");
    counted_.insert(report.discarded > 0 ? "(resynced, with messages saved)" : "(resynced)");
  }

  Sample& sample_;
  std::uint64_t seed_;
  Replicas replicas_;
  const Replica& first_;
  std::deque<StoreOnDisk> others_;
  RepairChoices choices_;
  std::set<std::string> counted_;
};

std::set<std::string> harm_and_heal(Sample& sample, std::uint64_t seed, std::string& story) {
  ReplicaCase one(sample, seed);
  story = one.story();
  return one.run();
}

}  // namespace

TEST_CASE("what any replica has of one history survives, and nothing of another gets in") {
  check_seeds(harm_and_heal, chosen_seeds(MQSTORE_REPLICA_CASES));
}

// A change to the samples, the faults or the replicas gives these seeds other meanings.
TEST_CASE("rare combinations of replicas are healed as well" *
          doctest::skip(std::getenv("DAMAGE_FIRST") != nullptr)) {
  const std::vector<std::uint64_t> seeds{
      190,   // Two sources differ in one bit that no CRC covers.
      264,   // A flipped queue offset makes the true source look forked, beside a real fork.
      467,   // A fork shows in only one of two segments that are named apart.
      545,   // A peer has only a part of what a DLedger log lacks.
      741,   // Only the entries of other queues speak against a fork.
      821,   // The entry of a replaced stand-in leads into damage.
      825,   // A comparison meets messages in a misnamed segment.
      938,   // The key index has tags.
      995,   // A peer's older DLedger segments are damaged.
      1070,  // One queue was made again after the first segment was lost.
      1148,  // A topic begins in the tail that is taken.
      1192,  // One source is damaged where the other's fork begins.
  };
  check_seeds(harm_and_heal, seeds);
}

}  // namespace mqstore::damage
