#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "formats/filter/tag_filter.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/consume_queue.hpp"
#include "libstore/search/queue_scope.hpp"
#include "libstore/search/tags_code_filter.hpp"

namespace mqstore {

/// Whether the entry points at the intact record that has its offset in this queue.
[[nodiscard]] bool is_true_entry(RecordReader& records, QueueRef queue, const QueueEntry& entry);

/// Tells where the queues are complete, from the queues alone: if the entries of all of them lie
/// end to end over a stretch of the log, no record there can be missing from its queue. That takes
/// 20 bytes of reading for each message, and relies on no marker that a crash could leave wrong.
class QueueLedger {
 public:
  QueueLedger(const CommitLog& log, const QueueScope& scope, const TagFilter* tags);

  /// For a window within one segment: how far the entries reach without a gap or an overlap. Sets
  /// `wanted` to the offsets, up to there, of the records that the scope and the tags may want.
  [[nodiscard]] LogOffset account(LogRange window, std::vector<LogOffset>& wanted);

 private:
  struct Account {
    Account(QueueKey name, ConsumeQueue files, std::int64_t block_bytes)
        : key(std::move(name)), queue(std::move(files)), cursor(queue, block_bytes) {}

    QueueKey key;
    ConsumeQueue queue;
    QueueCursor cursor;
    std::int64_t slot = 0;
    std::int64_t first_wanted_slot = 0;
    std::optional<bool> is_foreign;
  };

  [[nodiscard]] std::int64_t first_wanted_slot(const Account& account, const QueueScope& scope);
  [[nodiscard]] bool is_foreign(Account& account, const QueueEntry& entry);

  const CommitLog& log_;
  RecordReader records_;
  std::optional<TagsCodeFilter> tags_;
  std::deque<Account> accounts_;
  LogOffset accounted_until_ = kNoLimit;
};

}  // namespace mqstore
