#include "mqstore/resync.hpp"

#include <doctest/doctest.h>

#include <utility>

#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "tests/crash/stores.hpp"
#include "tests/support/scratch.hpp"

// The site's store is the master, so that the ledger holds what the replica must end with.
namespace mqstore::crash {
namespace {

Path replica_of(const Site& site) { return site.store.parent_path() / "replica"; }

std::size_t digest_of_replica(const Site& site) {
  Image image = exists(replica_of(site)) ? read_image(replica_of(site)) : Image();
  std::erase_if(image, [](const auto& file) {
    return file.first.starts_with("mqstore") || file.first == "lock";
  });
  return digest(image);
}

constexpr int kForkedMessages = 16;

/// It lacks its first segment, and its fork goes on for longer than the master's log.
void make_forked_replica(Site& site) {
  make_closed_store(site);
  Site replica = site;
  replica.store = replica_of(site);
  copy(site.store, replica.store, std::filesystem::copy_options::recursive);
  replica.append({.batches = {4, 4, 4, 4}, .queues = {{"forked", 0}, {"orders", 1}}});
  remove(replica.store / "commitlog" / io::FileChain::name_for(0));
  site.append({.batches = {3}});
}

bool passes_for_sound(const Path& store) {
  try {
    return verify(store, {}, kOneJob).ok() || preflight(store, {}, kOneJob).ok();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_a_store) throw;
    return false;
  }
}

std::int64_t saved_lines(const Site& site) {
  const Path directory = replica_of(site) / "mqstore/discarded";
  std::int64_t lines = 0;
  if (!exists(directory)) return lines;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    const std::string text = io::read_file(file, INT32_MAX).value();
    if (file.path().extension() == ".jsonl") lines += std::count(text.begin(), text.end(), '\n');
  }
  return lines;
}

void undo_resync_if_any(const Site& site) {
  try {
    undo_repair(replica_of(site), kOneJob);
  } catch (const Error& error) {
    const bool has_none = std::string_view(error.what()).ends_with("has no repair to undo");
    if (!has_none && error.kind() != ErrorKind::not_a_store) throw;
  }
}

void check_resync(const Action& make_stores, std::int64_t discarded, StepPattern across = {}) {
  std::size_t before = 0;
  const Action prepare = [&](Site& site) {
    make_stores(site);
    before = digest_of_replica(site);
  };
  const Action run = [](Site& site) { resync(replica_of(site), site.store, {}, kOneJob); };
  const Action check_follows = [&](Site& site) {
    if (digest(read_image(replica_of(site) / "commitlog")) !=
        digest(read_image(site.store / "commitlog"))) {
      throw Breach("the logs differ");
    }
    site.ledger.audit_whole(replica_of(site));
    if (!passes_for_sound(replica_of(site))) throw Breach("the replica is not sound");
    if (saved_lines(site) != discarded) throw Breach("the discarded messages are not saved");
  };
  const Action check_undone = [&](Site& site) {
    if (digest_of_replica(site) != before) throw Breach("undo did not restore every byte");
  };
  const Action go_on = [&](Site& site) {
    // Only a resync that has not begun, or has ended, may pass.
    if (passes_for_sound(replica_of(site)) && digest_of_replica(site) != before)
      check_follows(site);
    run(site);
    check_follows(site);
    site.store = replica_of(site);
  };
  const Action undo_and_go_on = [&](Site& site) {
    undo_resync_if_any(site);
    check_undone(site);
    go_on(site);
  };
  Job job{.prepare = prepare,
          .run = run,
          .check_outcome = check_follows,
          .ways_to_repair = {go_on, undo_and_go_on},
          .power_cuts = 1,
          .across_devices = std::move(across),
          .rarity = 4};
  SUBCASE("resync") { check_all_sweeps(job); }
  SUBCASE("undo") {
    job.prepare = [&](Site& site) {
      prepare(site);
      run(site);
    };
    job.run = undo_resync_if_any;
    job.check_outcome = check_undone;
    job.rarity = 6;
    check_all_sweeps(job);
  }
}

TEST_CASE("resync of a fork") { check_resync(make_forked_replica, kForkedMessages); }

TEST_CASE("resync that seeds") { check_resync(make_closed_store, 0); }

TEST_CASE("resync goes on when segments expire while it copies them") {
  const testing::Scratch scratch;
  Site site(scratch.path() / "master");
  make_closed_store(site);
  site.append({.batches = {4, 4, 4}});
  StoreOptions options = kOneJob;
  bool has_expired = false;
  options.on_progress = [&](std::int64_t /*done*/, std::int64_t /*total*/) {
    if (!std::exchange(has_expired, true)) site.expire(2);
  };
  CHECK(resync(replica_of(site), site.store, {}, options).log.begin.value ==
        2 * Site::kSegmentBytes);
  CHECK(digest(read_image(replica_of(site) / "commitlog")) ==
        digest(read_image(site.store / "commitlog")));
  CHECK(verify(replica_of(site), {}, kOneJob).ok());
}

}  // namespace
}  // namespace mqstore::crash
