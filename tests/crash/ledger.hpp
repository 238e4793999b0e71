#pragma once

#include <map>
#include <stdexcept>

#include "mqstore/writer.hpp"
#include "tests/crash/image.hpp"

namespace mqstore::crash {

/// A promise that was not kept.
struct Breach : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The same message for the same number, which it carries as its flag. Sizes vary, so that records
/// meet sector boundaries with all of their parts.
[[nodiscard]] Message numbered_message(int number, const QueueKey& queue);

struct LogContent;

/// The messages that a store owes, and the checks that it has them. Each check throws Breach.
class Ledger {
 public:
  [[nodiscard]] int take_number() { return next_number_++; }
  void acknowledge(const Message& message, const Receipt& receipt);
  /// All that was acknowledged so far must now survive a power cut too.
  void promise_durability();
  /// Releases the store from what was acknowledged without that promise.
  void cut_power();
  /// Forgives the messages that a test has destroyed. Their queue offsets stay taken.
  void write_off_missing(const Path& store);
  /// Bytes of a torn tail, which must stay in the log or be saved.
  void expect_torn_bytes(std::string bytes) { torn_bytes_ = std::move(bytes); }
  /// For a copy, which keeps only the queue offsets.
  void allow_new_log_offsets() { checks_log_offsets_ = false; }
  /// Changes whenever more is promised.
  [[nodiscard]] std::size_t size() const { return owed_.size(); }

  /// The log has every message owed, in its place, and none that was never written. From now on
  /// every intact record is owed too. Returns whether there is damage before an intact record.
  bool audit_log(const Path& store);
  /// Also: the log has no damage, no queue offset is skipped or given twice, queues, index and
  /// topics.json lead to every record, and the store is closed.
  void audit_whole(const Path& store);

 private:
  struct Entry {
    QueueKey queue;
    QueueOffset queue_offset;
    LogOffset log_offset;
    bool is_durable = false, is_written_off = false;
  };

  void audit_records(const Path& store, const LogContent& log);

  std::map<int, Entry> owed_;
  std::string torn_bytes_;
  int next_number_ = 0;
  bool checks_log_offsets_ = true;
};

}  // namespace mqstore::crash
