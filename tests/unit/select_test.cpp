#include <doctest/doctest.h>

#include <vector>

#include "mqstore/reader.hpp"
#include "tests/support/scratch.hpp"

// Offsets and counts are from the truth/ of each store.
namespace mqstore {
namespace {

TEST_CASE("Reader::select finds a key, and stops when told") {
  const testing::Scratch scratch;
  const Reader reader(scratch.unpack("broker-4.9.8") / "store");
  std::vector<std::int64_t> found;
  const auto first_three = [&](const SelectedMessage& message) {
    found.push_back(message.log_offset.value);
    return found.size() < 3;
  };
  CHECK(reader.select({.key = "tx-294"}, first_three).messages == 3);
  CHECK(found == std::vector<std::int64_t>{142162, 1029198, 1032339});
  CHECK_THROWS_AS(reader.select({.where = "a ="}, first_three), Error);
}

TEST_CASE("Reader::select gives the due time of a pending message") {
  const testing::Scratch scratch;
  const Reader reader(scratch.unpack("broker-5.3.3") / "store");
  const auto summary =
      reader.select({.topic = "reminders", .pending = true}, [](const SelectedMessage& message) {
        CHECK(message.due == std::stoll(message.properties.at("TIMER_OUT_MS")));
        return true;
      });
  CHECK(summary.messages == 4);
}

TEST_CASE("Reader::follow ends when its caller stops waiting") {
  const testing::Scratch scratch;
  const Reader reader(scratch.unpack("broker-4.9.8") / "store");
  int waits = 0;
  const auto summary = reader.follow(
      {.last = 5}, [](const SelectedMessage&) { return true; }, [&] { return ++waits < 2; });
  CHECK(summary.messages == 5);
  CHECK(waits == 2);
}

TEST_CASE("a crashed store's queues reach to the end of its log") {
  const testing::Scratch scratch;
  const Reader reader(scratch.unpack("broker-4.9.8-killed") / "store");
  std::int64_t pulled = 0;
  for (const QueueKey& queue : reader.queues()) {
    const QueueRange range = reader.range(queue);
    for (QueueOffset next = range.min; next < range.max;) {
      const PullResult result = reader.pull(queue, next);
      REQUIRE(result.status == PullStatus::found);
      pulled += std::ssize(result.messages);
      next = result.next_offset;
    }
  }
  CHECK(pulled == 3104);
}

}  // namespace
}  // namespace mqstore
