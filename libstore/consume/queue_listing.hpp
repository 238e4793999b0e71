#pragma once

#include <functional>
#include <optional>
#include <string>

#include "libstore/layout/store.hpp"

namespace mqstore {

struct QueueListing {
  std::optional<std::string> topic;
  std::optional<std::int32_t> queue_id;
  QueueOffset from;
  bool with_expired = false;  ///< Also entries that point before the log, and blanks.
};

/// Visits entries by topic, queue and offset, with their real tags codes, until `visit` returns
/// false. Returns false if it had to warn of holes in a queue.
bool list_queue_entries(
    const Store& store, const QueueListing& listing,
    const std::function<bool(const QueueKey&, QueueKind, const QueueEntry&)>& visit);

}  // namespace mqstore
