#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <future>
#include <numeric>
#include <vector>

#include "libstore/io/file.hpp"
#include "libstore/io/sync_set.hpp"
#include "libstore/runtime/pipeline.hpp"
#include "mqstore/error.hpp"
#include "tests/support/scratch.hpp"

// Work that overlaps other work must keep its order, and must not lose a failure.
namespace mqstore::io {

TEST_CASE("a pipeline concludes in order all that was delivered before a failure") {
  constexpr int kThreads = 2, kFailing = 3;
  std::vector<int> piece_of(runtime::Pipeline::lanes_for(kThreads));
  int next = 0;
  std::vector<int> concluded;
  std::promise<void> failing;
  const std::future<void> has_failed = failing.get_future();
  const runtime::Pipeline pipeline{
      .take = [&](unsigned lane) { return (piece_of[lane] = next++) < 100; },
      .work = [](unsigned) {},
      .deliver =
          [&](unsigned lane) {
            if (piece_of[lane] < kFailing) return true;
            failing.set_value();
            throw Error(ErrorKind::io, "full");
          },
      .later_steps = {[&](unsigned lane) {
        // Ends only if later pieces are delivered meanwhile.
        if (piece_of[lane] == 0) has_failed.wait();
        concluded.push_back(piece_of[lane]);
      }}};
  CHECK_THROWS_WITH(pipeline.run(kThreads), "full");
  CHECK(concluded == std::vector{0, 1, 2});
}

TEST_CASE("a failure in a later step ends the pieces after it, and not those before it") {
  constexpr int kThreads = 4, kFailing = 40;
  std::vector<int> piece_of(runtime::Pipeline::lanes_for(kThreads)), in_middle, in_last;
  int next = 0;
  const runtime::Pipeline pipeline{
      .take = [&](unsigned lane) { return (piece_of[lane] = next++) < 100; },
      .work = [](unsigned) {},
      .deliver = [](unsigned) { return true; },
      .later_steps = {[&](unsigned lane) {
                        if (piece_of[lane] > kFailing) throw Error(ErrorKind::io, "later");
                      },
                      [&](unsigned lane) {
                        if (piece_of[lane] == kFailing) throw Error(ErrorKind::io, "first");
                        in_middle.push_back(piece_of[lane]);
                      },
                      [&](unsigned lane) { in_last.push_back(piece_of[lane]); }}};
  CHECK_THROWS_WITH(pipeline.run(kThreads), "first");
  std::vector<int> before_failure(kFailing);
  std::iota(before_failure.begin(), before_failure.end(), 0);
  CHECK(in_middle == before_failure);
  CHECK(in_last == before_failure);
}

TEST_CASE("each of many jobs is done once") {
  std::vector<std::atomic<int>> done(1000);
  runtime::for_each_in_parallel(done.size(), 3, [&](std::size_t job) { ++done.at(job); });
  CHECK(std::count(done.begin(), done.end(), 1) == 1000);
}

TEST_CASE("a sync that fails ahead of time fails the last one") {
  const testing::Scratch scratch;
  const File file = File::open_for_writing(scratch.path() / "file");
  std::atomic<int> syncs = 0;
  set_step_observer([&](Step step, const Path&, const Path&) {
    return step == Step::sync_file && ++syncs == 1 ? EIO : 0;
  });
  SyncSet unsynced;
  unsynced.add_file(file.path(), kBytesWorthSyncingAhead);
  unsynced.sync_ahead();
  CHECK_THROWS_AS(unsynced.sync(), Error);
  set_step_observer({});
  CHECK(syncs == 1);
}

}  // namespace mqstore::io
