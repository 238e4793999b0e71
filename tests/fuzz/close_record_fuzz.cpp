#include <fmt/core.h>

#include <algorithm>

#include "formats/hashes.hpp"
#include "libstore/session/close_record.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as the close record of an empty store: as it is, and under a CRC that agrees.
void test_one(std::string_view input) {
  const Store store(store_root(), {});
  const CommitLog log(store);
  put_file("mqstore/closed", input);
  (void)read_close_record(log);
  put_file("mqstore/closed", fmt::format("mqstore-closed 1 {}\n{}", masked_crc32(input), input));
  const auto record = read_close_record(log);
  if (!record) return;

  write_close_record(store, record->ends, record->dispatched);
  const auto again = read_close_record(log);
  require(again && again->ends.queues.size() == record->ends.queues.size(),
          "a record survives writing");
  for (const auto& [key, end] : record->ends.queues) {
    require(key.queue_id >= 0 && end.next.value >= 0 && end.next.value <= kMaxQueueOffset,
            "a record vouches only for queue offsets that a writer can give out");
    const QueueEnd& other = again.value().ends.queues.at(key);
    require(other.next == end.next && other.kind == end.kind, "a queue's end survives writing");
  }
}

}  // namespace mqstore::fuzz
