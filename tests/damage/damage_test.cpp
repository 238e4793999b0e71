#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <numeric>

#include "libstore/io/seam.hpp"
#include "tests/damage/oracle.hpp"

// Random faults, a repair, and then the oracle. The environment chooses the cases:
//
//   DAMAGE_FIRST, DAMAGE_COUNT   The seeds.
//   DAMAGE_KEEP                  A new directory that gets the damaged store of the first seed.
namespace mqstore::damage {
namespace {

/// A seed takes one of these in turn. Faults meet each other more often in the small ones, which
/// are also quicker, so those have more of the turns. RocksDB queues are never repaired, and the
/// store with the default sizes is no layout of its own.
constexpr std::array<std::pair<const char*, std::uint64_t>, 17> kSamples{{
    {"mixed", 14},
    {"in-turn", 9},
    {"broker-5.3.3-compaction", 3},
    {"broker-5.3.3-rocksdb-config", 3},
    {"store-5.3.3-batchcq", 3},
    {"store-5.3.3-lmq", 3},
    {"broker-4.9.8-expired", 3},
    {"broker-5.5.0", 2},
    {"broker-5.3.3", 2},
    {"broker-4.9.8", 1},
    {"broker-4.9.8-killed", 1},
    {"broker-4.9.8-dledger", 1},
    {"broker-4.9.7-dledger-mixed", 1},
    {"store-5.3.3", 1},
    {"store-5.3.3-cqext", 1},
    {"store-5.3.3-multipath", 1},
    {"store-5.3.3-propcrc", 1},
}};

std::string sample_of(std::uint64_t seed) {
  std::uint64_t turns = 0;
  for (const auto& [name, share] : kSamples) turns += share;
  std::uint64_t turn = seed % turns;
  const auto* sample = kSamples.data();
  for (; turn >= sample->second; ++sample) turn -= sample->second;
  return sample->first;
}

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

class FailingReads {
 public:
  FailingReads(const Path& store, const std::vector<Unreadable>& ranges) {
    io::set_read_observer([store, ranges](const Path& path, io::Extent read) {
      for (const Unreadable& range : ranges) {
        if (read.begin < range.end && read.end > range.begin && path == store / range.file) {
          return EIO;
        }
      }
      return 0;
    });
  }
  FailingReads(const FailingReads&) = delete;
  ~FailingReads() { io::set_read_observer({}); }
};

void require_same(const Files& found, const Files& wanted, const char* promise) {
  if (const std::string name = first_difference(found, wanted); !name.empty()) {
    throw Broken(promise, name);
  }
}

void require_nothing_left(const Path& store, const StoreOptions& options) {
  const VerifyReport found = verify(store, {}, options);
  if (!found.ok())
    throw Broken("verify fails after the repair: " + found.findings[0].code,
                 found.findings[0].message);
  const RepairReport plan = plan_repair(store, {}, options);
  if (!plan.actions.empty()) {
    throw Broken("a second plan has " + plan.actions[0].code, plan.actions[0].message);
  }
  if (!plan.lost.empty()) throw Broken("a second plan lists a loss", plan.lost[0].queue.topic);
}

bool has_damaged_log(const Sample& sample, const Damaged& damaged) {
  return std::any_of(sample.segments.begin(), sample.segments.end(), [&](const auto& segment) {
    const auto file = damaged.readable.find(segment.second);
    return file == damaged.readable.end() || *file->second != *sample.files.at(segment.second);
  });
}

bool has_empty_log_directory(const Files& files) {
  return std::any_of(files.begin(), files.end(), [&](const auto& file) {
    const auto next = files.upper_bound(file.first);
    return !file.second && file.first.starts_with("commitlog") &&
           (next == files.end() || !next->first.starts_with(file.first + "/"));
  });
}

void require_unreadable_bytes_kept(const Damaged& damaged, const Files& repaired) {
  for (const Unreadable& range : damaged.unreadable) {
    const auto part_of = [&](const Files& files) {
      const auto file = files.find(range.file);
      if (file == files.end() || std::ssize(*file->second) < range.end) return std::string();
      return std::string(file->second->begin() + range.begin, file->second->begin() + range.end);
    };
    if (part_of(repaired) != part_of(damaged.files)) {
      throw Broken("what could not be read is overwritten", range.file);
    }
  }
}

/// One repair in place, or where the disk's read errors forbid that, of a copy.
class Case {
 public:
  Case(Sample& sample, const Damaged& damaged, Holes holes)
      : sample_(sample),
        damaged_(damaged),
        choices_{.holes = holes, .log_is_gone = has_empty_log_directory(damaged.files)} {}

  /// Returns what is to be counted about it.
  std::set<std::string> run() {
    if (const auto report = attempt(false)) {
      const Files repaired = sample_.read_disk();
      require_unreadable_bytes_kept(damaged_, repaired);
      judge(sample_.store, sample_.options, repaired, *report);
      if (!report->actions.empty()) undo_repair(sample_.store, sample_.options);
      require_same(sample_.read_disk(), damaged_.files, "undo does not restore the bytes");
    } else if (const auto of_copy = damaged_.unreadable.empty() ? std::nullopt : attempt(true)) {
      judge(sample_.spare_path(), {.jobs = 1}, read_files(sample_.spare_path()), *of_copy);
      require_same(sample_.read_disk(), damaged_.files, "the copy has changed its source");
      counted_.insert("(repaired as a copy, because of read errors)");
    } else {
      counted_.insert("refused, since a DLedger log is never written");
    }
    return counted_;
  }

 private:
  /// Nothing if the repair is rightly refused.
  std::optional<RepairReport> attempt(bool copies) {
    if (copies) std::filesystem::remove_all(sample_.spare_path());
    try {
      const FailingReads failing(sample_.store, damaged_.unreadable);
      return copies ? repair_copy(sample_.store, sample_.spare_path(), choices_, sample_.options)
                    : repair(sample_.store, choices_, sample_.options);
    } catch (const Error& error) {
      require_same(sample_.read_disk(), damaged_.files, "a refused repair has changed the store");
      const bool is_for_reads =
          error.kind() == ErrorKind::io && !damaged_.unreadable.empty() && !copies;
      const bool is_for_dledger = error.kind() == ErrorKind::unsupported && sample_.is_dledger &&
                                  has_damaged_log(sample_, damaged_);
      if (is_for_reads || is_for_dledger) return std::nullopt;
      throw Broken("the repair is refused", error.what());
    }
  }

  void judge(const Path& store, const StoreOptions& options, const Files& repaired,
             const RepairReport& report) {
    counted_ = judge_repair(sample_, damaged_, repaired, report);
    for (const Finding& left : report.unmended) {
      // A flipped bit in a table can make valid JSON that says something else.
      const std::string table = "config/" + left.file.filename().native();
      const auto file = damaged_.readable.find(table);
      if (file == damaged_.readable.end() || *file->second == *sample_.files.at(table)) {
        throw Broken("the repair leaves " + left.code, left.message);
      }
      counted_.insert("exit 4, since a damaged table is left to the operator: " + left.code);
    }
    if (report.unmended.empty()) require_nothing_left(store, options);
    if (counted_.empty()) counted_.insert("exact");
  }

  Sample& sample_;
  const Damaged& damaged_;
  RepairChoices choices_;
  std::set<std::string> counted_;
};

void check_seeds(const std::vector<std::uint64_t>& seeds) {
  std::map<std::string, Sample> samples;
  std::map<std::string, std::int64_t> tally;
  std::int64_t failed = 0;
  for (const std::uint64_t seed : seeds) {
    const std::string name = sample_of(seed);
    Sample& sample = samples.try_emplace(name, name).first->second;
    const Damaged damaged = damage_at_random(sample, seed);
    sample.put_on_disk(damaged.files);
    if (const char* keep = std::getenv("DAMAGE_KEEP"); keep != nullptr && seed == seeds[0]) {
      std::filesystem::create_directories(Path(keep) / "store");
      write_files(Path(keep) / "store", {}, damaged.files);
      std::filesystem::copy(sample.options.broker_conf, keep);
    }
    try {
      const Holes holes = seed % 7 == 0 ? Holes::repeat : Holes::stand_in;
      for (const std::string& what : Case(sample, damaged, holes).run()) ++tally[what];
    } catch (const std::exception& error) {
      const auto* broken = dynamic_cast<const Broken*>(&error);
      ++tally["FAILED: " + (broken != nullptr ? broken->promise : "a command throws")];
      ++failed;
      fmt::print("seed {} on {}: {}\n    {}\n", seed, name, error.what(), damaged.story);
      std::fflush(stdout);
      sample.read_disk();
    }
  }
  fmt::print("{} cases, {} failed\n", seeds.size(), failed);
  for (const auto& [what, cases] : tally) fmt::print("{:8} {}\n", cases, what);
  CHECK(failed == 0);
}

}  // namespace

TEST_CASE("after random damage, one repair keeps every untouched record and lists every loss") {
  std::vector<std::uint64_t> seeds(from_environment("DAMAGE_COUNT", MQSTORE_DAMAGE_CASES));
  std::iota(seeds.begin(), seeds.end(), from_environment("DAMAGE_FIRST", 0));
  check_seeds(seeds);
}

// A change to kSamples or to the faults gives these seeds other meanings.
TEST_CASE("rare combinations of faults are repaired as well" *
          doctest::skip(std::getenv("DAMAGE_FIRST") != nullptr)) {
  check_seeds({
      32321,   // One record among misdirected ones shows which segment a swapped file is.
      38820,   // A misdirected page ends a header, and another file has the true record.
      48098,   // A stand-in leaves no room for the other offsets of its hole.
      58079,   // A record is set aside, and no queue is rebuilt.
      58804,   // One record in front of a queue looks like a topic that was made again.
      100430,  // Two headers in a row are wrong in a batch queue, after damage.
      100838,  // A half message that is set aside has a huge offset.
      104036,  // One of a queue's only two records is wrong, and the other fits elsewhere.
      108475,  // The topic of a queue's first record is garbled in two bytes.
  });
}

}  // namespace mqstore::damage
