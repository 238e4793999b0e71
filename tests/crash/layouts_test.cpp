#include <doctest/doctest.h>

#include "libstore/io/file.hpp"
#include "libstore/log/commit_log.hpp"
#include "mqstore/check.hpp"
#include "tests/crash/stores.hpp"

// The writers and repair again, on stores that are not laid out in the usual way.
namespace mqstore::crash {
namespace {

void check_layout(const Action& make_store) {
  constexpr int kRarity = 3;
  SUBCASE("append") {
    const Action append = [](Site& site) {
      site.append({.batches = {3, 4, 3, 4}, .flush = FlushMode::sync});
    };
    check_all_sweeps({.prepare = make_store, .run = append, .rarity = kRarity});
  }
  SUBCASE("reput") {
    const Action prepare = [&](Site& site) {
      make_store(site);
      site.append({.batches = {4, 4, 4}, .dispatch = false});
    };
    check_all_sweeps(
        {.prepare = prepare, .run = [](Site& site) { site.reput(); }, .rarity = kRarity});
  }
  SUBCASE("repair") {
    const Action prepare = [&](Site& site) {
      make_store(site);
      const Store store(site.store, {});
      const CommitLog log(store);
      for (const int n : {0, 1}) {
        io::File::open_for_writing(log.segments()[n].path).write_at(1100, std::string(400, '\xEE'));
      }
      site.ledger.write_off_missing(site.store);
    };
    check_all_sweeps({.prepare = prepare,
                      .run = [](Site& site) { mqstore::repair(site.store, {}, kOneJob); },
                      .ways_to_repair = {&Site::repair},
                      .rarity = kRarity});
  }
}

TEST_CASE("batch queues") { check_layout(make_batch_store); }

TEST_CASE("several log directories") {
  check_layout([](Site& site) {
    make_closed_store(site);
    spread_log(site);
  });
}

}  // namespace
}  // namespace mqstore::crash
