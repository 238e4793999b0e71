#include <doctest/doctest.h>

#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "mqstore/check.hpp"
#include "mqstore/copy.hpp"
#include "tests/crash/stores.hpp"
#include "tests/support/failing_reads.hpp"

namespace mqstore::crash {
namespace {

constexpr io::Extent kBadSector{512, 1024};

Path copy_path(const Site& site) { return site.store.parent_path() / "copy"; }

Path segment_with_bad_sector(const Site& site) {
  return site.store / "commitlog" / io::FileChain::name_for(Site::kSegmentBytes);
}

/// The bytes stay right, and only their reads fail.
void make_store_on_failing_disk(Site& site) {
  make_crashed_store(site);
  io::File file = io::File::open_for_writing(segment_with_bad_sector(site));
  const Content whole = read_content(file.path());
  file.erase(kBadSector);
  site.ledger.write_off_missing(site.store);
  file.write_at(0, whole->bytes);
}

bool passes_for_store(const Path& path) {
  try {
    std::ignore = verify(path, {}, kOneJob);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_a_store) throw;
  }
  if (exists(path / "commitlog") && !is_directory(path / "lock")) {
    throw Breach("a broker could start on an unfinished copy");
  }
  return false;
}

void rescue(Site& site) {
  const Path copy = copy_path(site);
  // A run that failed at its very last sync has left a whole copy, and made no promise.
  if (passes_for_store(copy)) return io::sync_directory(copy);
  const testing::ObservingReads observing(
      testing::failing(segment_with_bad_sector(site), kBadSector));
  const RepairReport report = repair_copy(site.store, copy, {}, kOneJob);
  if (report.lost.empty() || report.actions.at(0).code != "skip-unreadable") {
    throw Breach("the report does not tell what was lost");
  }
}

/// The job in which `run` makes a sound copy of the store that `make_store` has made.
Job copying_job(const Action& make_store, const Action& run) {
  const auto original = std::make_shared<std::size_t>();
  const Action prepare = [=](Site& site) {
    make_store(site);
    *original = digest(read_image(site.store));
  };
  const Action check_copy = [=](Site& site) {
    if (digest(read_image(site.store)) != *original) throw Breach("the original has changed");
    site.ledger.audit_whole(copy_path(site));
    if (!verify(copy_path(site), {}, kOneJob).ok()) throw Breach("the copy is not sound");
  };
  const Action finish_and_use_copy = [=](Site& site) {
    run(site);
    check_copy(site);
    site.store = copy_path(site);
  };
  return {.prepare = prepare,
          .run = run,
          .check_outcome = check_copy,
          .ways_to_repair = {finish_and_use_copy},
          .power_cuts = 1,
          .rarity = 3};
}

TEST_CASE("repair --output") {
  Job job = copying_job(make_store_on_failing_disk, rescue);
  job.always_tried = {io::Step::sync_directory, "mqstore/repair/1"};
  check_all_sweeps(job);
}

void make_copy(Site& site) {
  const Path copy = copy_path(site);
  if (passes_for_store(copy)) return io::sync_directory(copy);
  copy_store(site.store, copy, {}, kOneJob);
}

TEST_CASE("copy") {
  const Action make_store = [](Site& site) {
    make_expired_store(site);
    site.ledger.allow_new_log_offsets();
  };
  Job job = copying_job(make_store, make_copy);
  job.always_tried = {io::Step::rename, "copy/lock"};
  check_all_sweeps(job);
}

}  // namespace
}  // namespace mqstore::crash
