#include "tests/damage/harness.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "mqstore/check.hpp"

namespace mqstore::damage {
namespace {

/// A seed takes one of these in turn. Faults meet each other more often in the small ones, which
/// are also quicker, so those have more of the turns. The oracle cannot read RocksDB queues, and
/// the store with the default sizes is no layout of its own.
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

}  // namespace

std::vector<std::uint64_t> chosen_seeds(std::uint64_t usual_count) {
  std::vector<std::uint64_t> seeds(from_environment("DAMAGE_COUNT", usual_count));
  std::iota(seeds.begin(), seeds.end(), from_environment("DAMAGE_FIRST", 0));
  return seeds;
}

void check_seeds(const SeededCase& run, const std::vector<std::uint64_t>& seeds) {
  std::map<std::string, Sample> samples;
  std::map<std::string, std::int64_t> tally;
  std::int64_t failed = 0;
  for (const std::uint64_t seed : seeds) {
    const std::string name = sample_of(seed);
    Sample& sample = samples.try_emplace(name, name).first->second;
    std::string story;
    try {
      for (const std::string& what : run(sample, seed, story)) ++tally[what];
    } catch (const std::exception& error) {
      const auto* broken = dynamic_cast<const Broken*>(&error);
      ++tally["FAILED: " + (broken != nullptr ? broken->promise : "a command throws")];
      ++failed;
      fmt::print("seed {} on {}: {}\n    {}\n", seed, name, error.what(), story);
      std::fflush(stdout);
      sample.read_disk();
    }
  }
  fmt::print("{} cases, {} failed\n", seeds.size(), failed);
  for (const auto& [what, cases] : tally) fmt::print("{:8} {}\n", cases, what);
  CHECK(failed == 0);
}

void keep_if_asked(const Path& name, const Files& files, const StoreOptions& options) {
  const char* keep = std::getenv("DAMAGE_KEEP");
  if (keep == nullptr || !std::filesystem::create_directories(keep / name)) return;
  write_files(keep / name, {}, files);
  std::filesystem::copy(options.broker_conf, (keep / name).parent_path());
}

io::ReadObserver failing_reads(const Path& store, const std::vector<Unreadable>& ranges) {
  return [store, ranges](const Path& path, io::Extent read) {
    const auto is_hit = [&](const Unreadable& range) {
      return read.begin < range.end && read.end > range.begin && path == store / range.file;
    };
    return std::any_of(ranges.begin(), ranges.end(), is_hit) ? EIO : 0;
  };
}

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

bool has_empty_log_directory(const Files& files) {
  return std::any_of(files.begin(), files.end(), [&](const auto& file) {
    const auto next = files.upper_bound(file.first);
    return !file.second && file.first.starts_with("commitlog") &&
           (next == files.end() || !next->first.starts_with(file.first + "/"));
  });
}

}  // namespace mqstore::damage
