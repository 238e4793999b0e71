#include <doctest/doctest.h>

#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "mqstore/check.hpp"
#include "tests/crash/stores.hpp"

namespace mqstore::crash {
namespace {

Path segment(const Site& site, int number) {
  return site.store / "commitlog" / io::FileChain::name_for(number * Site::kSegmentBytes);
}

/// Bytes are wrong: in the log, at its tail, and in a table.
void make_spoilt_store(Site& site) {
  make_crashed_store(site);
  io::File::open_for_writing(segment(site, 1)).write_at(300, std::string(600, '\xEE'));
  io::File::open_for_writing(site.store / "config/topics.json").write_at(0, "garbage");
  site.ledger.write_off_missing(site.store);
}

/// Files are wrong: cut short, missing, and in the way.
void make_store_with_wrong_files(Site& site) {
  make_closed_store(site);
  resize_file(segment(site, 0), 700);
  remove(segment(site, 1));
  io::File::open_for_writing(site.store / "commitlog/backup").write_at(0, "stray");
  remove_all(site.store / "index");
  site.ledger.write_off_missing(site.store);
}

std::size_t digest_of_broker_files(const Site& site) {
  Image image = read_image(site.store);
  std::erase_if(image, [](const auto& file) { return file.first.starts_with("mqstore"); });
  return digest(image);
}

/// A crash may come before a repair has left a trace, or after an undo has removed the last one.
void undo_if_any(Site& site) {
  try {
    undo_repair(site.store, kOneJob);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).ends_with("has no repair to undo")) throw;
  }
}

/// An operator may well try a writer first. It may refuse, but must do no harm.
void append_then_repair(Site& site) {
  try {
    site.append({.batches = {3}});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
  }
  site.repair();
}

void check_repair_and_undo(const Action& damage) {
  std::size_t damaged = 0;
  const Action prepare = [&](Site& site) {
    damage(site);
    damaged = digest_of_broker_files(site);
  };
  const Action repair = [](Site& site) { mqstore::repair(site.store, {}, kOneJob); };
  const Action check_undone = [&](Site& site) {
    if (digest_of_broker_files(site) != damaged) throw Breach("undo did not restore every byte");
  };
  const std::vector<Action> ways{&Site::repair, append_then_repair, [&](Site& site) {
                                   undo_if_any(site);
                                   check_undone(site);
                                   site.repair();
                                 }};

  SUBCASE("repair") {
    check_all_sweeps({.prepare = prepare, .run = repair, .ways_to_repair = ways});
  }
  SUBCASE("undo") {
    const Action prepare_and_repair = [&](Site& site) {
      prepare(site);
      repair(site);
    };
    check_all_sweeps({.prepare = prepare_and_repair,
                      .run = undo_if_any,
                      .check_outcome = check_undone,
                      .ways_to_repair = ways});
  }
}

TEST_CASE("spoilt bytes") { check_repair_and_undo(make_spoilt_store); }

TEST_CASE("undo where the journal cannot be renamed, as in a lower layer of overlayfs") {
  std::size_t damaged = 0;
  const Action prepare = [&](Site& site) {
    make_closed_store(site);
    remove(site.store / "checkpoint");
    damaged = digest_of_broker_files(site);
    mqstore::repair(site.store, {}, kOneJob);
  };
  const Action check_undone = [&](Site& site) {
    if (digest_of_broker_files(site) != damaged) throw Breach("undo did not restore every byte");
  };
  const Action undo_then_repair = [&](Site& site) {
    undo_if_any(site);
    check_undone(site);
    site.repair();
  };
  check_all_sweeps({.prepare = prepare,
                    .run = undo_if_any,
                    .check_outcome = check_undone,
                    .ways_to_repair = {&Site::repair, undo_then_repair},
                    .always_tried = {io::Step::remove, "mqstore/repair"},
                    .across_devices = {io::Step::rename, "mqstore/repair/1"}});
}

TEST_CASE("wrong files") { check_repair_and_undo(make_store_with_wrong_files); }

TEST_CASE("a directory in the place of a table") {
  check_repair_and_undo([](Site& site) {
    make_closed_store(site);
    const Path table = site.store / "config/topics.json";
    remove(table);
    create_directory(table);
    io::File::open_for_writing(table / "note").write_at(0, "mine");
  });
}

}  // namespace
}  // namespace mqstore::crash
