#pragma once

#include <optional>

#include "libstore/dispatch/index_dispatcher.hpp"
#include "libstore/dispatch/queue_dispatcher.hpp"

namespace mqstore {

/// Keeps queues and index up to date with a log that is growing. For one thread, which holds the
/// dispatch lock.
class TailDispatcher {
 public:
  /// Queues and index are level up to `from`.
  TailDispatcher(const Store& store, LogOffset from);

  /// Dispatches the next stretch, of about a MiB, and no further than `until`. Returns false if
  /// there was nothing to do. Throws damaged at damage, or if a queue cannot take a record.
  bool advance(LogOffset until = kNoLimit);
  void flush();
  void sync();

  [[nodiscard]] LogOffset position() const { return position_; }
  [[nodiscard]] std::int64_t scanned() const { return scanned_; }
  [[nodiscard]] std::int64_t dispatched() const { return queues_.dispatched(); }
  [[nodiscard]] std::int64_t keys() const { return index_ ? index_->keys() : 0; }

 private:
  CommitLog log_;
  DispatchBatch::Rules rules_;
  QueueDispatcher queues_;
  std::optional<IndexDispatcher> index_;
  DispatchBatch batch_;
  LogOffset position_;
  std::int64_t scanned_ = 0;
};

}  // namespace mqstore
