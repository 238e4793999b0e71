#include <doctest/doctest.h>

#include <atomic>
#include <set>
#include <thread>
#include <utility>

#include "formats/record.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/seam.hpp"
#include "mqstore/reader.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore {

TEST_CASE("threads share one writer, and in sync mode its syncs") {
  constexpr int kThreads = 8, kEach = 25;
  const testing::Scratch scratch;
  std::atomic<int> log_syncs = 0;
  io::set_step_observer([&](io::Step step, const io::Path& path, const io::Path&) {
    if (step == io::Step::sync_file && path.parent_path().filename() == "commitlog") {
      ++log_syncs;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));  // A disk, even on tmpfs.
    }
    return 0;
  });
  Writer writer(scratch.path(), {.flush = FlushMode::sync});
  {
    std::vector<std::jthread> threads(kThreads);
    for (int id = 0; id < kThreads; ++id) {
      threads[id] = std::jthread([&writer, id] {
        for (int n = 0; n < kEach; ++n) writer.append({"t", std::to_string(id * kEach + n), 0});
      });
    }
  }
  writer.close();
  io::set_step_observer({});
  CHECK(log_syncs >= kEach);
  CHECK(log_syncs < kThreads * kEach);

  std::set<std::string> bodies;
  for (const auto& message : Reader(scratch.path()).pull({"t", 0}, {}, 1000).messages) {
    bodies.insert(message.body);
  }
  CHECK(bodies.size() == kThreads * kEach);
}

TEST_CASE("a refused batch stores nothing, and the writer goes on") {
  const testing::Scratch scratch;
  Writer writer(scratch.path(), {.segment_bytes = 1024});
  const Message fine{"t", std::string(400, 'x'), 0};
  CHECK_THROWS_AS(writer.append_batch(std::vector{fine, Message{"no/topic", "x"}}), Error);
  CHECK_THROWS_AS(writer.append_batch(std::vector{fine, fine}), Error);
  CHECK(writer.append(fine).log_offset == LogOffset{0});
  CHECK(writer.append(fine).queue_offset == QueueOffset{1});
  writer.close();
  CHECK_THROWS_AS(writer.append(fine), Error);
}

TEST_CASE("a second writer in the same process waits its turn") {
  const testing::Scratch scratch;
  Writer first(scratch.path());
  const StoreOptions impatient{.lock_wait = {}};
  CHECK_THROWS_AS(Writer(scratch.path(), {}, impatient), Error);
  first.close();
  CHECK_NOTHROW(Writer(scratch.path(), {}, impatient));
}

TEST_CASE("a pull has the broker's statuses") {
  const testing::Scratch scratch;
  const auto store = scratch.unpack("broker-4.9.8") / "store";
  const Reader reader(store);
  const QueueKey orders{"orders", 0};  // truth/queues.jsonl: 0 to 353.
  const auto answers = [&](const QueueKey& queue, std::int64_t offset, PullStatus status,
                           std::int64_t next) {
    const PullResult result = reader.pull(queue, {offset});
    return result.status == status && result.next_offset.value == next;
  };
  CHECK(answers(orders, 0, PullStatus::found, 32));
  CHECK(answers(orders, 350, PullStatus::found, 353));
  CHECK(answers(orders, 353, PullStatus::offset_overflow_one, 353));
  CHECK(answers(orders, 354, PullStatus::offset_overflow_badly, 353));
  CHECK(answers(orders, -1, PullStatus::offset_too_small, 0));
  CHECK(answers({"unknown", 0}, 5, PullStatus::no_message_in_queue, 0));
  CHECK(reader.committed_offset("billing", orders) == QueueOffset{261});
  CHECK_FALSE(reader.committed_offset("nobody", orders));
  CHECK_FALSE(reader.read_at({1}));

  std::filesystem::remove(store / "consumequeue/orders/0/00000000000000002000");
  CHECK(answers(orders, 150, PullStatus::offset_found_null, 200));
  std::filesystem::remove(store / "commitlog/00000000000001310720");
  CHECK(answers(orders, 352, PullStatus::message_was_removing, 353));
}

TEST_CASE("a body that cannot be decompressed costs a pull nothing else") {
  const testing::Scratch scratch;
  Writer writer(scratch.path(), {.segment_bytes = 4096});
  for (const char* body : {"one", "two", "three"}) writer.append({"t", body, 0});
  writer.close();
  const LogOffset second = Reader(scratch.path()).pull({"t", 0}, {1}).messages.at(0).log_offset;
  io::File::open_for_writing(scratch.path() / "commitlog/00000000000000000000")
      .write_at(second.value + std::int64_t{record_layout::kSysFlagAt} + 3, "\1");

  int warnings = 0;
  const Reader reader(scratch.path(), {.on_warning = [&](std::string_view) { ++warnings; }});
  std::vector<std::string> bodies;
  for (const auto& message : reader.pull({"t", 0}, {}).messages) bodies.push_back(message.body);
  CHECK(bodies == std::vector<std::string>{"one", "two", "three"});
  CHECK(warnings == 1);
}

TEST_CASE("a reader searches the log of a crashed store once, whatever it is asked") {
  const testing::Scratch scratch;
  int passes = 0;
  const auto count_passes = [&](std::int64_t done, std::int64_t total) {
    passes += done == total ? 1 : 0;
  };
  const Reader reader(scratch.unpack("broker-4.9.8-killed") / "store",
                      {.on_progress = count_passes});
  CHECK(reader.range({"orders", 0}).max == QueueOffset{321});  // truth/queues.jsonl
  REQUIRE(std::exchange(passes, 0) > 0);
  for (const QueueKey& queue : reader.queues()) {
    const QueueOffset max = reader.range(queue).max;
    CHECK(reader.pull(queue, max - 1).next_offset == max);
    CHECK(reader.offset_at_time(queue, INT64_MAX) == max);
  }
  CHECK(passes == 0);
}

}  // namespace mqstore
