#pragma once

#include <future>
#include <optional>

#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/dispatch/queue_dispatcher.hpp"
#include "libstore/log/log_writer.hpp"

namespace mqstore {

/// The log, queues and index of a store that nobody else can open yet. Records are collected in
/// blocks. While one is filled, other threads write, dispatch and sync those before it.
class NewLog {
 public:
  /// `store` has its settings and no segment, and must outlive this. `start` begins a segment.
  NewLog(const Store& store, LogOffset start);

  /// Room for the next record, which is to lie at the offset given with it. Throws bad_input if no
  /// segment can hold it.
  [[nodiscard]] std::pair<std::span<char>, LogOffset> extend(const RecordView& like);
  /// Takes the requests of each record, once that is written into its room.
  [[nodiscard]] DispatchBatch& batch() { return filling_.batch; }

  /// Makes everything durable, with a checkpoint. Each segment gets the time of its last record.
  void close();

  [[nodiscard]] LogOffset start() const { return start_; }
  [[nodiscard]] LogOffset end() const { return end_; }
  [[nodiscard]] Timestamp last_store_time() const { return last_time_; }

 private:
  struct Block {
    Buffer records;
    DispatchBatch batch;
  };

  void hand_over(bool closes_segment);
  void wait();
  void set_time(const Path& file, Timestamp time);
  void set_segment_time(LogOffset within, Timestamp time);
  void set_times_of_queue_files();

  const Store& store_;
  const CommitLog log_;
  const std::int64_t segment_bytes_;
  const std::launch launch_;
  LogWriter writer_;
  QueueDispatcher queues_;
  std::optional<IndexDispatcher> index_;
  io::SyncSet unsynced_;
  LogOffset start_, end_, segment_end_, sync_asked_;
  Timestamp last_time_ = 0;
  Block filling_, handed_over_;
  /// Last, since each waits for its thread when it is destroyed.
  std::future<void> syncing_, writing_, dispatching_;
};

}  // namespace mqstore
