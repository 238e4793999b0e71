#include <doctest/doctest.h>

#include <atomic>

#include "libstore/io/seam.hpp"
#include "mqstore/check.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::preflight_test {
namespace {

constexpr std::int64_t kSegmentBytes = 64 * 1024;

/// A file that is mapped counts as read in full.
std::int64_t bytes_read_by(decltype(&verify) check, const io::Path& store) {
  std::atomic<std::int64_t> bytes = 0;
  io::set_read_observer([&](const io::Path& /*path*/, io::Extent range) {
    bytes += range.end - range.begin;
    return 0;
  });
  CHECK(check(store, "4.9.8", {}).ok());
  io::set_read_observer({});
  return bytes;
}

void add_segments(const io::Path& store, int count) {
  Writer writer(store, {.segment_bytes = kSegmentBytes, .queue_file_entries = 10});
  const Message third_of_segment{.topic = "t", .body = std::string(20'000, 'x')};
  for (int n = 0; n < 3 * count; ++n) writer.append(third_of_segment);
  writer.close();
}

}  // namespace

TEST_CASE("preflight: what it reads does not grow with the log") {
  const testing::Scratch scratch;
  const io::Path store = scratch.path() / "store";
  add_segments(store, 40);
  const std::int64_t of_short_log = bytes_read_by(preflight, store);
  add_segments(store, 360);
  const std::int64_t of_long_log = bytes_read_by(preflight, store);
  INFO("bytes read: ", of_short_log, " of 40 segments, and ", of_long_log, " of 400");
  CHECK(of_short_log >= 3 * kSegmentBytes);
  CHECK(of_long_log <= of_short_log + kSegmentBytes);
  CHECK(bytes_read_by(verify, store) >= 400 * kSegmentBytes);
}

}  // namespace mqstore::preflight_test
