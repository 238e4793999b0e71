#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <filesystem>
#include <map>
#include <optional>

#include "mqstore/reader.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kSegmentBytes = 2048;

int pick(int bound) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, bound)); }

Message any_message(int serial) {
  const std::vector<std::string> topics{"a", "b", "%RETRY%" + std::string(130, 'g')};
  Message message{topics[pick(3)], std::to_string(serial) + std::string(pick(200), '\xFF'),
                  pick(3)};
  if (pick(2) == 0) message.properties["KEYS"] = "key" + std::to_string(pick(5));
  if (pick(2) == 0) message.properties["TAGS"] = "标签";
  message.born_host = pick(4) == 0 ? "[2001:db8::1]:7" : "192.0.2.1:7";
  message.sys_flag = std::vector{0, 0, 0, 0x4, 0x8, 0xC, 0x101, 0x201, 0x301}[pick(9)];
  return message;
}

/// A store on files so small that everything rolls over, beside a list of what it should hold.
class ModelledStore {
 public:
  void step() {
    const int choice = pick(12);
    if (choice < 8) return append(1 + pick(3));
    if (choice == 8 && writer_ && dispatches_) {
      writer_->flush();
      return compare();
    }
    writer_.reset();
    if (choice == 9) lose_derived_files();
    if (choice == 10) dispatch_and_compare();
  }

  void dispatch_and_compare() {
    writer_.reset();
    if (log_.empty()) return;
    RC_ASSERT(reput(path_, {.rebuild = pick(3) == 0}).problems.empty());
    if (pick(3) == 0) rebuild_index(path_);
    compare();
  }

 private:
  struct Stored {
    Message message;
    Receipt receipt;
  };

  void append(int count) {
    if (!writer_) {
      dispatches_ = pick(3) != 0;
      writer_ = std::make_unique<Writer>(path_, WriterOptions{.dispatch = dispatches_,
                                                              .segment_bytes = kSegmentBytes,
                                                              .queue_file_entries = 3,
                                                              .index = {2, 7}});
    }
    std::vector<Message> batch(count);
    for (Message& message : batch) message = any_message(serial_++);
    const std::vector<Receipt> receipts = writer_->append_batch(batch);
    RC_ASSERT(receipts.front().log_offset.value / kSegmentBytes ==
              receipts.back().log_offset.value / kSegmentBytes);
    for (int i = 0; i < count; ++i) {
      log_.push_back({batch[i], receipts[i]});
      if ((batch[i].sys_flag & 0x4) != 0) continue;  // Prepared and rollback messages.
      auto& queue = queues_[{batch[i].topic, receipts[i].queue_id}];
      RC_ASSERT(receipts[i].queue_offset.value == std::ssize(queue));
      queue.push_back(receipts[i].log_offset);
    }
  }

  void lose_derived_files() {
    const std::vector<std::string> parts{"consumequeue", "consumequeue/a", "consumequeue/b/1",
                                         "consumequeue/a/0/00000000000000000060", "index"};
    std::filesystem::remove_all(path_ / parts[pick(5)]);
  }

  void compare() const {
    const Reader reader(path_);
    for (const Stored& stored : log_) compare_message(reader, stored);
    for (const auto& queue : queues_) {
      const PullResult pulled = reader.pull(queue.first, {}, serial_);
      std::vector<LogOffset> offsets;
      for (const StoredMessage& message : pulled.messages) offsets.push_back(message.log_offset);
      RC_ASSERT(offsets == queue.second);
      RC_ASSERT(pulled.range.max.value == std::ssize(queue.second));
    }
  }

  static void compare_message(const Reader& reader, const Stored& stored) {
    const StoredMessage read = reader.read_at(stored.receipt.log_offset).value_or(StoredMessage{});
    Properties properties = stored.message.properties;
    properties["UNIQ_KEY"] = stored.receipt.msg_id;
    RC_ASSERT(read.topic == stored.message.topic);
    RC_ASSERT(read.body == stored.message.body);
    RC_ASSERT(read.born_host == stored.message.born_host);
    RC_ASSERT(read.properties == properties);
  }

  testing::Scratch scratch_;
  std::filesystem::path path_ = scratch_.path() / "store";
  std::unique_ptr<Writer> writer_;
  bool dispatches_ = false;
  int serial_ = 0;
  std::vector<Stored> log_;
  std::map<QueueKey, std::vector<LogOffset>> queues_;
};

}  // namespace

// The seed and the number of cases come from RC_PARAMS, which CTest sets.
TEST_CASE("any run of appends, reopenings, losses and dispatch agrees with a model") {
  CHECK(rc::check([] {
    ModelledStore store;
    for (int steps = 10 + pick(50); steps > 0; --steps) store.step();
    store.dispatch_and_compare();
  }));
}

}  // namespace mqstore
