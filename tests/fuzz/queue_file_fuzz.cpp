#include "libstore/queue/consume_queue.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// After a byte that chooses the kind, the input as two files of a consume queue.
void test_one(std::string_view input) {
  constexpr std::int64_t kSlotsPerFile = 8;
  const std::uint8_t choice = take_choice(input);
  const QueueKind kind = choice % 2 == 0 ? QueueKind::simple : QueueKind::batch;
  const std::int64_t file_bytes = kSlotsPerFile * entry_bytes(kind);
  const std::string_view first = input.substr(0, file_bytes);
  std::filesystem::remove_all(store_root() / "queue");
  put_file("queue/" + io::FileChain::name_for(0), first);
  put_file("queue/" + io::FileChain::name_for((1 + choice / 2 % 2) * file_bytes),
           input.substr(first.size()));

  const ConsumeQueue queue(store_root() / "queue", kind, file_bytes);
  QueueCursor cursor(queue);
  for (std::int64_t slot = queue.first_slot(); slot < queue.end_slot(); ++slot) {
    const QueueEntry entry = cursor.at(slot);
    std::string bytes(entry_bytes(kind), '\0');
    encode_queue_entry(bytes.data(), kind, entry);
    const QueueEntry again = decode_queue_entry(bytes.data(), kind, slot),
                     alone = queue.entry(slot);
    for (const QueueEntry& other : {again, alone}) {
      require(other.log_offset == entry.log_offset && other.size == entry.size &&
                  other.tags_code == entry.tags_code && other.next_offset() == entry.next_offset(),
              "an entry is the same however it is read");
    }
    const std::int64_t found = queue.first_slot_from(entry.log_offset);
    require(found >= queue.first_slot() && found <= queue.end_slot(),
            "a search stays in the queue");
    (void)queue.slot_of(entry.queue_offset);
  }
  const QueueOffset min = queue.min_offset({1000}), max = queue.max_offset();
  require(kind == QueueKind::batch || min <= max, "min is not above max");
}

}  // namespace mqstore::fuzz
