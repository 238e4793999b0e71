#include <doctest/doctest.h>

#include "formats/queue_entry.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "mqstore/offsets.hpp"
#include "tests/crash/stores.hpp"

namespace mqstore::crash {
namespace {

void reput(Site& site) { site.reput(); }
void rebuild_queues(Site& site) { site.reput({.rebuild = true}); }

Action without(const Action& prepare, const std::vector<std::string>& names) {
  return [=](Site& site) {
    prepare(site);
    for (const std::string& name : names) remove_all(site.store / name);
  };
}

TEST_CASE("reput after a crash") {
  check_all_sweeps({.prepare = make_crashed_store, .run = reput});
}

TEST_CASE("reput with queues and index deleted") {
  check_all_sweeps({.prepare = without(make_closed_store, {"consumequeue", "index"}),
                    .run = reput,
                    .always_tried = {io::Step::sync_file, "index"}});
}

TEST_CASE("reput of a deleted queue whose head has expired") {
  check_all_sweeps({.prepare = without(make_expired_store, {"consumequeue/orders"}), .run = reput});
}

TEST_CASE("reput of queue entries that tear") {
  // Entries 25, 51 and 76 meet a sector boundary after 12, 4 and 16 of their bytes.
  for (const int entries : {24, 50, 75}) {
    const auto prepare = [entries](Site& site) {
      make_long_queue(site, entries);
      site.append({.batches = {3}, .queues = {{"orders", 0}}, .dispatch = false});
    };
    CHECK(sweep_crashes({.prepare = prepare,
                         .run = reput,
                         .power_cuts = 30,
                         .always_tried = {io::Step::sync_file, "consumequeue"}}) == "");
  }
}

void make_rocksdb_store(Site& site) {
  make_closed_store(site);
  remove_all(site.store / "consumequeue");
  io::File conf = io::File::open_for_writing(site.store / "mqstore/broker.conf");
  conf.write_at(conf.size(), "storeType=defaultRocksDB\n");
  site.reput();
}

TEST_CASE("queues in RocksDB are swapped, and appended to") {
  constexpr int kRarity = 3;
  check_all_sweeps({.prepare = make_rocksdb_store, .run = rebuild_queues, .rarity = kRarity});
  check_all_sweeps({.prepare = make_rocksdb_store,
                    .run =
                        [](Site& site) {
                          site.append({.batches = {2, 3}});
                        },
                    .rarity = kRarity});
}

TEST_CASE("offsets in RocksDB are swapped") {
  const auto set_offset = [](QueueOffset offset) {
    return [offset](Site& site) {
      std::ignore = edit_offsets(site.store,
                                 {.kind = OffsetEdit::Kind::set,
                                  .filter = {"billing", "orders", 0},
                                  .offset = offset,
                                  .execute = true},
                                 kOneJob);
    };
  };
  const auto offset_in = [](const Site& site) {
    return read_offsets(site.store, {"billing", "orders", 0}, kOneJob).at(0).offset;
  };
  const Action prepare = [&](Site& site) {
    make_rocksdb_store(site);
    set_offset({1})(site);
  };
  const Action check = [&](Site& site) {
    if (offset_in(site) != QueueOffset{2}) throw Breach("the offset is not set");
  };
  const Action finish = [&](Site& site) {
    if (offset_in(site).value < 1) throw Breach("the offset is neither the old nor the new one");
    set_offset({2})(site);
    check(site);
  };
  check_all_sweeps({.prepare = prepare,
                    .run = set_offset({2}),
                    .check_outcome = check,
                    .ways_to_repair = {finish},
                    .always_tried = {io::Step::rename, "consumerOffsets/CURRENT"},
                    .rarity = 3});
}

TEST_CASE("reput --rebuild") {
  const auto with_zeroed_entries = [](Site& site) {
    make_expired_store(site);
    for (const auto& queue :
         std::filesystem::directory_iterator(site.store / "consumequeue/orders")) {
      const io::FileChain files({queue.path()}, 0);
      const io::Path last = files.path_of(files.members().back());
      io::File::open_for_writing(last).write_at(0, std::string(entry_bytes(QueueKind::simple), 0));
    }
  };
  check_all_sweeps({.prepare = with_zeroed_entries, .run = rebuild_queues});
}

TEST_CASE("rebuild-index") {
  check_all_sweeps({.prepare = make_closed_store, .run = [](Site& site) { site.rebuild_index(); }});
}

TEST_CASE("rebuild-index in another shape") {
  check_all_sweeps({.prepare = make_closed_store,
                    .run = [](Site& site) { site.rebuild_index({.slots = 7, .entries = 15}); }});
}

}  // namespace
}  // namespace mqstore::crash
