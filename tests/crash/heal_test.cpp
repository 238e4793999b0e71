#include <doctest/doctest.h>

#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "mqstore/check.hpp"
#include "tests/crash/stores.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::crash {
namespace {

Path log_file(const Site& site, int number) {
  return site.store / "commitlog" / io::FileChain::name_for(number * Site::kSegmentBytes);
}

std::size_t digest_without_journal(const Site& site) {
  Image image = read_image(site.store);
  std::erase_if(image, [](const auto& file) { return file.first.starts_with("mqstore"); });
  return digest(image);
}

/// The replica is made again for each repair, since a sweep keeps only the store.
struct ReplicaImage {
  void heal(const Site& site) const {
    const testing::Scratch scratch;
    const Path root = scratch.path() / "replica";
    restore(image, root);
    mqstore::repair(site.store, {.from = {root}}, kOneJob);
  }

  Image image;
};

TEST_CASE("a repair from a replica") {
  ReplicaImage replica;
  std::size_t original_log = 0, damaged = 0;
  const Action prepare = [&](Site& site) {
    make_closed_store(site);
    site.append({.batches = {3, 3}});
    replica.image = read_image(site.store);
    original_log = digest(read_image(site.store / "commitlog"));
    io::File::open_for_writing(log_file(site, 0)).write_at(300, std::string(600, '\xEE'));
    remove(log_file(site, 1));
    int last = 2;
    while (exists(log_file(site, last + 1))) ++last;
    resize_file(log_file(site, last), 100);
    remove(site.store / "config/topics.json");
    remove(site.store / "config/topics.json.bak");
    site.ledger.write_off_missing(site.store);
    damaged = digest_without_journal(site);
  };
  const Action heal = [&](Site& site) { replica.heal(site); };
  const Action check_healed = [&](Site& site) {
    site.ledger.audit_whole(site.store);
    if (digest(read_image(site.store / "commitlog")) != original_log) {
      throw Breach("the log is not the original");
    }
  };
  const Action heal_again = [&](Site& site) {
    heal(site);
    check_healed(site);
  };
  const Action undo_then_heal = [&](Site& site) {
    try {
      undo_repair(site.store, kOneJob);
    } catch (const Error& error) {
      if (!std::string_view(error.what()).ends_with("has no repair to undo")) throw;
    }
    if (digest_without_journal(site) != damaged) throw Breach("undo did not restore every byte");
    heal_again(site);
  };
  check_all_sweeps({.prepare = prepare,
                    .run = heal,
                    .check_outcome = check_healed,
                    .ways_to_repair = {heal_again, undo_then_heal}});
}

}  // namespace
}  // namespace mqstore::crash
