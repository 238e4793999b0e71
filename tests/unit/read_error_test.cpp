#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "libstore/io/directory.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/log/record_reader.hpp"
#include "mqstore/check.hpp"
#include "mqstore/reader.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/failing_reads.hpp"
#include "tests/support/scratch.hpp"

// Reads of real files, watched or failed at the I/O seam.
namespace mqstore::read_error_test {
namespace {

const std::int64_t kPage = ::sysconf(_SC_PAGESIZE);

using testing::failing;
using testing::ObservingReads;

struct Scanned {
  std::vector<io::Extent> records;
  std::vector<Damage> damage;
};

Scanned scan(const Store& store) {
  const CommitLog log(store);
  Scanned all;
  parallel_scan<Scanned>(
      log, {},
      [](Scanner& scanner, Scanned& chunk) {
        chunk = {};
        for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
          if (step == Scanner::Step::damage) {
            chunk.damage.push_back(scanner.damage());
          } else {
            chunk.records.push_back(
                {scanner.record().log_offset().value, scanner.record().end().value});
          }
        }
      },
      [&](const Scanned& chunk) {
        all.records.insert(all.records.end(), chunk.records.begin(), chunk.records.end());
        all.damage.insert(all.damage.end(), chunk.damage.begin(), chunk.damage.end());
        return true;
      });
  return all;
}

/// Returns the first segment.
Path write_store(const Path& root, std::int64_t segment_bytes, int count, const Message& message) {
  Writer writer(root, {.dispatch = false, .segment_bytes = segment_bytes});
  for (int n = 0; n < count; ++n) writer.append(message);
  writer.close();
  return root / "commitlog" / io::FileChain::name_for(0);
}

template <typename Read>
void check_throws_io(const Path& file, Read read) {
  INFO(file.native());
  try {
    read();
    FAIL_CHECK("the failed read went unnoticed");
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::io);
    CHECK(std::string_view(error.what()).find(file.native()) != std::string_view::npos);
  }
}

}  // namespace

TEST_CASE("read errors: an unreadable page of the log costs only the records on it") {
  for (const char* name : {"broker-4.9.8", "broker-4.9.8-dledger"}) {
    const testing::Scratch scratch;
    const Store store(scratch.unpack(name) / "store", {});
    const Scanned whole = scan(store);
    const CommitLog listed(store);
    const std::int64_t last = (whole.records.back().end - 1) / kPage * kPage;
    for (const std::int64_t page : {std::int64_t{0}, listed.segment_bytes() + kPage, last}) {
      INFO(std::string(name), " at ", page);
      const Segment& segment = *listed.segment_at_or_after({page});
      const std::int64_t within = page - segment.start.value;
      const ObservingReads observing(failing(segment.path, {within, within + kPage}));

      const Scanned found = scan(store);
      REQUIRE(found.damage.size() == 1);
      CHECK(found.damage[0].cause == Defect::read_error);
      CHECK(found.damage[0].has_read_error);
      CHECK(found.damage[0].is_torn_tail == (page == last));

      const CommitLog log(store);
      RecordReader reader(log);
      std::size_t readable = 0;
      for (const auto [begin, end] : whole.records) {
        const bool is_on_page = begin < page + kPage && end > page;
        readable += reader.at({begin}) != nullptr ? 1 : 0;
        REQUIRE(reader.defect() == (is_on_page ? Defect::read_error : Defect::none));
      }
      // A DLedger entry is lost too if only its header is on the page.
      CHECK(readable - found.records.size() <= (segment.is_dledger ? 1 : 0));
    }
  }
}

TEST_CASE("read errors: a page that lies wholly inside the properties is noticed") {
  const testing::Scratch scratch;
  const Path segment = write_store(
      scratch.path(), kMiB, 20, {.topic = "t", .properties = {{"long", std::string(30'000, 'p')}}});
  const Store store(scratch.path(), {});
  const ObservingReads observing(failing(segment, {kPage, 2 * kPage}));
  const Scanned found = scan(store);
  REQUIRE(found.damage.size() == 1);
  CHECK(found.damage[0].cause == Defect::read_error);
}

TEST_CASE("read errors: a page that fails under a record in use is an error") {
  const testing::Scratch scratch;
  const Path segment = write_store(scratch.path(), kMiB, 3, {"t", "body"});
  const Store store(scratch.path(), {});
  const CommitLog log(store);
  Scanner scanner(log, {});
  RecordReader reader(log);
  REQUIRE(scanner.next() == Scanner::Step::record);
  REQUIRE(reader.at({}) != nullptr);

  // As if the page had left the cache, and could not be read again.
  const auto mapping = log.map(log.segments().front());
  REQUIRE(::mmap(const_cast<char*>(mapping->bytes().data()), kPage, PROT_READ,
                 MAP_SHARED | MAP_FIXED, mapping->file().descriptor(), kMiB) != MAP_FAILED);
  CHECK(all_zero(scanner.record().body()));
  check_throws_io(segment, [&] { std::ignore = scanner.next(); });
  check_throws_io(segment, [&] { reader.confirm(); });
}

TEST_CASE("read errors: a refreshed log tries the page again, and sees a replaced file") {
  const testing::Scratch scratch;
  const Path segment = write_store(scratch.path() / "a", kMiB, 1, {"t", "old"});
  const Store store(scratch.path() / "a", {});
  CommitLog log(store);
  const auto first_body = [&] {
    log.refresh();
    RecordReader reader(log);
    const RecordView* record = reader.at({});
    return std::string(record != nullptr ? record->body() : "unreadable");
  };
  {
    const ObservingReads observing(failing(segment, {0, 1}));
    CHECK(first_body() == "unreadable");
  }
  CHECK(first_body() == "old");
  io::rename_path(write_store(scratch.path() / "b", kMiB, 1, {"t", "new"}), segment);
  CHECK(first_body() == "new");
}

TEST_CASE("read errors: an unreadable queue, index or config file is an error that names it") {
  const testing::Scratch scratch;
  const Path root = scratch.unpack("broker-4.9.8") / "store";
  const auto first_in = [&](const Path& folder) {
    return root / folder / io::list_directory(root / folder).front().name;
  };
  const Path queue = first_in("consumequeue/orders/0"),
             offsets = root / "config/consumerOffset.json";
  for (const Path& file : {queue, queue.parent_path(), first_in("index"), offsets,
                           root / "config/topics.json", root / "checkpoint"}) {
    const ObservingReads observing(
        [&](const Path& path, io::Extent) { return path == file ? EIO : 0; });
    const Finding finding = verify(root).findings.at(0);
    CHECK(finding.code == "read-error");
    CHECK(finding.file == file);
    check_throws_io(file, [&] { repair(root); });
    if (file == queue || file == queue.parent_path()) {
      check_throws_io(file, [&] { std::ignore = Reader(root).pull({"orders", 0}, {}); });
    } else if (file == offsets) {
      check_throws_io(file, [&] {
        std::ignore = Reader(root).committed_offset("billing", {"orders", 0});
      });
    }
  }
}

TEST_CASE("read errors: no command overwrites what it could not read, even after a crash") {
  const testing::Scratch scratch;
  const Path segment =
      write_store(scratch.path(), 8 * kPage, 10, {"t", std::string(kPage / 2, 'b')});
  io::remove_path(scratch.path() / "mqstore/closed");
  const auto before = io::read_file(segment, kMiB);
  for (const io::Extent bad : {io::Extent{kPage, 2 * kPage}, io::Extent{4 * kPage, 8 * kPage}}) {
    const ObservingReads observing(failing(segment, bad));
    CHECK(verify(scratch.path()).findings.at(0).code == "read-error");
    check_throws_io(segment, [&] { repair(scratch.path()); });
    CHECK_THROWS_AS(reput(scratch.path()), Error);
    CHECK_THROWS_AS(Writer{scratch.path()}, Error);
  }
  CHECK(io::read_file(segment, kMiB) == before);
}

TEST_CASE("read errors: repair does not give up on records that a spare copy may hold") {
  const testing::Scratch scratch;
  const Path segment =
      write_store(scratch.path(), 8 * kPage, 10, {"t", std::string(kPage / 2, 'b')});
  const Path spare = Path(segment) += ".bak";
  std::filesystem::copy_file(segment, spare);
  io::File::open_for_writing(segment).erase({kPage, 2 * kPage});
  {
    // Only its mapping fails, so saving it for an undo would succeed.
    int failures_left = 2;
    const ObservingReads observing([&](const Path& path, io::Extent range) {
      const bool is_mapping = range.end - range.begin == 8 * kPage || range.begin == kPage;
      return path == spare && is_mapping && failures_left-- > 0 ? EIO : 0;
    });
    check_throws_io(spare, [&] { repair(scratch.path(), {}, {.jobs = 1}); });
  }
  CHECK(repair(scratch.path()).lost.empty());
}

TEST_CASE("real zeros in the log are read a bounded number of times") {
  constexpr std::int64_t kSegmentBytes = 16 * kMiB;
  const testing::Scratch scratch;
  const Path segment =
      write_store(scratch.path(), kSegmentBytes, 170, {"t", std::string(100'000, 'b')});
  const Store store(scratch.path(), {});
  io::File file = io::File::open_for_writing(segment);
  std::size_t damaged = 1;
  SUBCASE("a whole segment") { file.write_at(0, std::string(kSegmentBytes, '\0')); }
  SUBCASE("the end of a segment with much other damage") {
    file.write_at(4 * kMiB, std::string(kSegmentBytes - 4 * kMiB, '\0'));
    for (; damaged < 10; ++damaged)
      file.write_at(static_cast<std::int64_t>(damaged) * 300'000 + 50'000, "x");
  }
  std::atomic<std::int64_t> bytes_read = 0;
  const ObservingReads observing([&](const Path& path, io::Extent range) {
    if (path == segment) bytes_read += range.end - range.begin;
    return 0;
  });
  CHECK(scan(store).damage.size() == damaged);
  CHECK(bytes_read <= 4 * kSegmentBytes);
}

}  // namespace mqstore::read_error_test
