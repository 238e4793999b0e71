#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "formats/bytes.hpp"
#include "formats/queue_entry.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "mqstore/check.hpp"
#include "mqstore/dump.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/failing_reads.hpp"
#include "tests/support/scratch.hpp"

// `repair --output` on a disk whose reads fail at the I/O seam.
namespace mqstore::rescue_test {
namespace {

using io::Path;
using testing::failing;
using testing::ObservingReads;

constexpr std::int64_t kSector = 512;

/// Where each message lies.
std::set<std::pair<std::int64_t, std::int64_t>> messages_of(const Path& store,
                                                            const StoreOptions& options = {}) {
  std::set<std::pair<std::int64_t, std::int64_t>> all;
  const auto note = [&](const MessageView& one) {
    all.emplace(one.log_offset.value, one.log_offset.value + one.store_size);
    return true;
  };
  std::ignore = dump_messages(store, {}, {.visit = note}, options);
  return all;
}

bool has_action(const RepairReport& report, std::string_view code) {
  return std::any_of(report.actions.begin(), report.actions.end(),
                     [&](const RepairAction& one) { return one.code == code; });
}

template <typename Call>
std::string error_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

bool mentions(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

/// A store of one segment with 1.2 MB of messages, and a place for its copy.
struct Site {
  explicit Site(const Message& message = {"t", std::string(4000, 'b')}, int count = 300) {
    Writer writer(store, {.segment_bytes = 2 * kMiB,
                          .queue_file_entries = 100,
                          .index = {.slots = 100, .entries = 400}});
    for (int n = 0; n < count; ++n) writer.append(message);
    writer.close();
  }

  /// Leaves the copy unfinished, at the first read of a single sector.
  void copy_until_retries() const {
    const ObservingReads observing([&](const Path& path, io::Extent range) {
      if (path != segment) return 0;
      return range.end - range.begin == kSector ? EACCES : bad_sector(path, range);
    });
    CHECK(mentions(error_of([&] { repair_copy(store, copy); }), "Permission denied"));
  }

  testing::Scratch scratch;
  Path store = scratch.path() / "store", copy = scratch.path() / "copy";
  Path segment = store / "commitlog" / io::FileChain::name_for(0);
  io::ReadObserver bad_sector = failing(segment, {20 * kSector, 21 * kSector});
};

}  // namespace

TEST_CASE("rescue: a bad sector costs only the messages on it, and is read last, a few times") {
  const Site site;
  auto expected = messages_of(site.store);
  REQUIRE(std::erase_if(expected, [](const auto& one) {
            return one.first < 21 * kSector && one.second > 20 * kSector;
          }) == 1);
  int failures = 0, failures_before_last_other_read = 0;
  const ObservingReads observing([&](const Path& path, io::Extent range) {
    if (!path.native().starts_with(site.store.native())) return 0;
    if (range.begin > kMiB || (path.parent_path().filename() == "index" && range.end > kSector)) {
      failures_before_last_other_read = failures;
    }
    const int error = site.bad_sector(path, range);
    failures += error != 0 && range.end - range.begin >= kSector ? 1 : 0;
    return error;
  });
  const RepairReport report = repair_copy(site.store, site.copy, {}, {.jobs = 1});
  CHECK(failures_before_last_other_read == 1);
  CHECK(failures == 6);
  REQUIRE(report.actions.at(0).code == "skip-unreadable");
  CHECK(mentions(report.actions[0].message, site.segment.native() + " (bytes 10240 to 10751)"));
  REQUIRE(report.lost.size() == 1);
  CHECK(report.lost[0].count == 1);
  CHECK(messages_of(site.copy) == expected);
  CHECK(verify(site.copy).ok());
}

TEST_CASE("rescue: a sector that reads at the last try loses nothing") {
  const Site site;
  std::atomic<int> failures_left = 5;
  const ObservingReads observing([&](const Path& path, io::Extent range) {
    return site.bad_sector(path, range) != 0 && failures_left-- > 0 ? EIO : 0;
  });
  CHECK(repair_copy(site.store, site.copy).actions.empty());
  CHECK(io::read_file(site.copy / "commitlog" / site.segment.filename(), 2 * kMiB) ==
        io::read_file(site.segment, 2 * kMiB));
}

TEST_CASE("rescue: a record with a gap that no CRC covers does not pass for intact") {
  const Site site({.topic = "t", .properties = {{"long", std::string(30'000, 'p')}}}, 3);
  const ObservingReads observing(site.bad_sector);
  CHECK(repair_copy(site.store, site.copy).lost.size() == 1);
  CHECK(messages_of(site.copy).size() == 2);
}

TEST_CASE("rescue: a disk that stops answering is not taken for damage") {
  const Site site;
  {
    bool is_gone = false;
    const ObservingReads observing([&](const Path& path, io::Extent range) {
      is_gone = is_gone || (path == site.segment && range.begin > kMiB / 2);
      return is_gone && path.native().starts_with(site.store.native()) ? EIO : 0;
    });
    CHECK(mentions(error_of([&] { repair_copy(site.store, site.copy); }), "can no longer be read"));
  }
  CHECK(repair_copy(site.store, site.copy).actions.empty());
  CHECK(messages_of(site.copy) == messages_of(site.store));
}

TEST_CASE("rescue: an unfinished copy is no store, and is resumed without reading it again") {
  const Site site;
  site.copy_until_retries();
  const auto is_refused = [](const auto& call) { return mentions(error_of(call), "unfinished"); };
  CHECK(is_refused([&] { std::ignore = verify(site.copy); }));
  CHECK(is_refused([&] { repair(site.copy); }));
  CHECK(is_refused([&] { undo_repair(site.copy); }));
  CHECK(is_refused([&] { reput(site.copy); }));
  CHECK(is_refused([&] { Writer{site.copy}.close(); }));
  CHECK(is_refused([&] { repair_copy(site.copy, site.scratch.path() / "third"); }));
  for (const Path& part :
       {site.copy, site.copy / "commitlog", site.copy / "commitlog" / site.segment.filename()}) {
    CHECK(is_refused([&] { messages_of(part); }));
  }
  // A broker opens this as a file before it loads the log.
  CHECK(std::filesystem::is_directory(site.copy / "lock"));

  const auto all = messages_of(site.store);
  // Meanwhile the bad sector has recovered, and one that is already copied has failed.
  const ObservingReads observing(failing(site.segment, {kMiB, kMiB + kSector}));
  CHECK(repair_copy(site.store, site.copy).actions.empty());
  CHECK(messages_of(site.copy) == all);
  CHECK(std::filesystem::is_regular_file(site.copy / "lock"));
}

TEST_CASE("rescue: a copy is resumed only from the same store, and by a sound record") {
  const Site site;
  site.copy_until_retries();
  std::string complaint = "has changed since";
  SUBCASE("written since") {
    Writer writer(site.store);
    writer.append({"t", "more"});
    writer.close();
  }
  SUBCASE("a file has gone") { io::remove_path(site.store / "checkpoint"); }
  SUBCASE("a damaged record") {
    io::File::open_for_writing(site.copy / "lock/unfinished-copy").write_at(40, "x");
    complaint = "fails its CRC";
  }
  CHECK(mentions(error_of([&] { repair_copy(site.store, site.copy); }), complaint));
  CHECK(mentions(error_of([&] { std::ignore = verify(site.copy); }), "unfinished"));
}

TEST_CASE("rescue: what repair cannot make again is an error that remains") {
  const Site site({"t", "body"}, 3);
  const Path other = site.store / "notes";
  io::File::open_for_writing(other).write_at(0, "only here");
  const ObservingReads observing(failing(other, {0, 1}));
  const RepairReport report = repair_copy(site.store, site.copy);
  REQUIRE(report.unmended.size() == 1);
  CHECK(report.unmended[0].code == "read-error");
  CHECK(report.unmended[0].file == site.copy / "notes");
}

TEST_CASE("rescue: without a listing of the log there is no copy") {
  const Site site({"t", "body"}, 3);
  const ObservingReads observing(
      [&](const Path& path, io::Extent) { return path == site.segment.parent_path() ? EIO : 0; });
  CHECK(mentions(error_of([&] { repair_copy(site.store, site.copy); }), "fails to list"));
  CHECK(!io::is_present(site.copy));
}

TEST_CASE("rescue: no queue entry is left to point into unreadable ext files") {
  const testing::Scratch scratch;
  const Path store = scratch.unpack("store-5.3.3-cqext") / "store", copy = scratch.path() / "copy";
  const Path queue = Path("audit-log/9") / io::FileChain::name_for(0);
  const auto points_into_ext = [&](const Path& root) {
    const std::string entries = io::read_file(root / "consumequeue" / queue, kMiB).value();
    return decode_queue_entry(entries.data(), QueueKind::simple, 0).has_ext_address();
  };
  REQUIRE(points_into_ext(store));
  const ObservingReads observing(failing(store / "consumequeue_ext" / queue, {0, 1}));
  CHECK(repair_copy(store, copy).unmended.empty());
  CHECK(!points_into_ext(copy));
  CHECK(verify(copy).ok());
}

TEST_CASE("rescue: whichever derived file or directory is unreadable, no message is lost") {
  for (const char* name : {"broker-5.3.3", "store-5.3.3-batchcq"}) {
    const testing::Scratch scratch;
    const Path store = scratch.unpack(name) / "store", copy = scratch.path() / "copy";
    const auto all = messages_of(store);
    std::set<std::string> kinds_tried;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(store)) {
      const Path& bad = entry.path();
      const Path relative = bad.lexically_relative(store);
      const std::string top = *relative.begin();
      const auto depth = std::distance(relative.begin(), relative.end());
      const bool is_wanted = std::string_view(name) == "broker-5.3.3"
                                 ? top == "consumequeue" || top == "index" || top == "checkpoint"
                                 : top == "batchconsumequeue";
      if (!is_wanted || (depth == 2 && top != "index")) continue;
      if (!kinds_tried.insert(top + std::to_string(depth)).second) continue;
      INFO(bad.native());
      const ObservingReads observing([&](const Path& path, io::Extent range) {
        return path == bad && range.begin < kSector ? EIO : 0;
      });
      const VerifyReport found = verify(store);
      REQUIRE(!found.findings.empty());
      CHECK(found.findings[0].code == "read-error");
      CHECK(found.findings[0].file == bad);
      CHECK(mentions(error_of([&] { repair(store); }), bad.native()));

      io::remove_path(copy);
      const RepairReport report = repair_copy(store, copy);
      CHECK(has_action(report, "skip-unreadable"));
      CHECK(report.lost.empty());
      CHECK(report.unmended.empty());
      CHECK(verify(copy).ok());
      CHECK(plan_repair(copy).actions.empty());
      CHECK(messages_of(copy) == all);
    }
    CHECK(kinds_tried.size() >= 3);
  }
}

}  // namespace mqstore::rescue_test
