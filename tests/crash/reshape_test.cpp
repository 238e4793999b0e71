#include <doctest/doctest.h>

#include "mqstore/erase.hpp"
#include "mqstore/trim.hpp"
#include "tests/crash/stores.hpp"

namespace mqstore::crash {
namespace {

std::size_t digest_without_own_files(const Site& site) {
  Image image = read_image(site.store);
  std::erase_if(image, [](const auto& file) { return file.first.starts_with("mqstore"); });
  return digest(image);
}

void require_sound(const Site& site) {
  const VerifyReport report = verify(site.store, {}, kOneJob);
  if (!report.ok()) throw Breach("verify finds that " + report.findings.front().message);
}

/// Whatever stops `run`, a second run must leave what an undisturbed one does.
Job reshaping(const Action& make, const Action& run, std::size_t& wanted) {
  const Action prepare = [make, run, &wanted](Site& site) {
    make(site);
    const Path disk = site.store.parent_path();
    const Image before = read_image(disk);
    const std::size_t untouched = digest_without_own_files(site);
    run(site);
    wanted = digest_without_own_files(site);
    if (wanted == untouched) throw Breach("the job changes nothing");
    site.ledger.write_off_missing(site.store);
    restore(before, disk);
  };
  const Action check = [&wanted](Site& site) {
    if (digest_without_own_files(site) != wanted) throw Breach("the outcome is another");
    require_sound(site);
  };
  const Action finish = [run, check](Site& site) {
    run(site);
    check(site);
  };
  return {.prepare = prepare, .run = run, .check_outcome = check, .ways_to_repair = {finish}};
}

void make_consumed_store(Site& site) {
  make_closed_store(site);
  site.append({.batches = {3, 3, 3}});
}

TEST_CASE("trim") {
  std::size_t wanted = 0;
  bool moves = false;
  const Action run = [&](Site& site) {
    trim(site.store,
         {.ignored_topics = {"rare", "orders", "audit"},
          .move_to = moves ? site.store.parent_path() / "old" : Path()},
         kOneJob);
  };
  Job job = reshaping(make_consumed_store, run, wanted);
  job.ways_to_repair = {[finish = job.ways_to_repair.front()](Site& site) {
    if (!preflight(site.store, {}, kOneJob).restart.starts) throw Breach("no broker would start");
    finish(site);
  }};
  SUBCASE("removing") { check_all_sweeps(job); }
  SUBCASE("moving to another disk") {
    moves = true;
    job.across_devices = {io::Step::rename, "store/commitlog"};
    job.rarity = 3;
    check_all_sweeps(job);
  }
}

TEST_CASE("erase") {
  std::size_t wanted = 0;
  EraseChoices choices;
  SUBCASE("with undo data") {}
  SUBCASE("shredding") { choices.shred = true; }
  const Action run = [&](Site& site) { erase(site.store, {.topic = "audit"}, choices, kOneJob); };
  Job job = reshaping(make_closed_store, run, wanted);
  job.rarity = 3;
  check_all_sweeps(job);
}

}  // namespace
}  // namespace mqstore::crash
