#include <doctest/doctest.h>

#include "tests/crash/stores.hpp"

// A sweep that cannot fail proves nothing. Each case takes away one kind of sync.
namespace mqstore::crash {
namespace {

using io::Step;

std::string breach_without(Step dropped, const std::string& path_part, Job job) {
  job.dropped_syncs = {dropped, path_part};
  return sweep_crashes(job);
}

TEST_CASE("a dropped sync is caught") {
  const Job append{.run = [](Site& site) { site.append({.batches = {3, 3, 3}}); }};
  const auto caught = [&](Step step, const char* path_part, const char* breach) {
    const std::string found = breach_without(step, path_part, append);
    CHECK_MESSAGE(found.find(breach) != std::string::npos, found);
  };
  caught(Step::sync_file, "commitlog", "is lost");
  caught(Step::sync_directory, "commitlog", "is lost");
  caught(Step::sync_file, "consumequeue", "has fallen back");
  caught(Step::sync_directory, "consumequeue", "has fallen back");
  caught(Step::sync_file, "index", "wrong size");
  caught(Step::sync_directory, "index", "the index does not lead to");
  caught(Step::sync_file, "config", "topics.json lacks");
  caught(Step::sync_directory, "config", "topics.json lacks");
  caught(Step::sync_file, "broker.conf", "settings are lost");
}

TEST_CASE("a journal that is applied before it is synced is caught") {
  const Job rebuild{.prepare = make_closed_store,
                    .run = [](Site& site) { site.rebuild_index({.slots = 7, .entries = 15}); }};
  CHECK(breach_without(Step::sync_file, "index", rebuild) != "");
}

}  // namespace
}  // namespace mqstore::crash
