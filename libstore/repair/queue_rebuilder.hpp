#pragma once

#include "libstore/journal/journal_draft.hpp"
#include "libstore/queue/queue_writer.hpp"
#include "libstore/verify/survey.hpp"

namespace mqstore {

/// Stages one queue anew. What has expired is carried over, since the log no longer tells of it.
class QueueRebuilder {
 public:
  QueueRebuilder(const Survey& survey, const QueueVerdict& verdict, JournalDraft& draft,
                 io::SyncSet& unsynced, bool keeps_tags_codes);

  /// Call in log order. A hole that no stand-in fills repeats its neighbour.
  void add(QueueEntry entry);
  void flush() { writer_.flush(); }
  /// Records how the staged files differ from the queue's own.
  void finish();

 private:
  void carry_over_batches();
  void carry_over_entries();
  void put(const QueueEntry& entry) { writer_.put(next_slot_++, entry); }

  const Survey& survey_;
  const QueueVerdict& verdict_;
  const ConsumeQueue& old_;
  JournalDraft& draft_;
  Path directory_;
  std::int64_t file_bytes_;
  QueueCursor cursor_;
  QueueWriter writer_;
  bool keeps_tags_codes_;
  bool is_unconfirmed_ = false;  ///< The newest record, whose entry is left to the broker.
  std::int64_t next_slot_ = 0;
  std::optional<QueueEntry> previous_;
};

}  // namespace mqstore
