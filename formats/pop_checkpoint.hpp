#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/position.hpp"

namespace mqstore {

/// What a broker notes when it hands messages to a pop consumer. It reads them again from the log,
/// to retry those that are not acknowledged in time. An ack names its checkpoint by group, queue,
/// first offset and pop time.
struct PopCheckpoint {
  static constexpr std::string_view kTag = "ck";
  /// A broker hands out 32 at a time. Any beyond this many are dropped.
  static constexpr std::size_t kMostOffsets = 1024;

  /// From the body of a record with that tag, or of an ack or a batch ack. Nothing if it is none.
  [[nodiscard]] static std::optional<PopCheckpoint> decode(std::string_view body);
  /// From a row of kvStore/. Its key is: time (8), group, @, topic, @, queue id (4), @, queue
  /// offset (8). Its value is JSON. Nothing if the key is not of that form.
  [[nodiscard]] static std::optional<PopCheckpoint> from_row(std::string_view key,
                                                             std::string_view value);

  std::string group;
  QueueKey queue;
  QueueOffset first;
  Timestamp pop_time = 0, invisible_until = 0;
  std::vector<QueueOffset> handed_out;  ///< Empty in an ack.
  std::vector<QueueOffset> acked;       ///< In a checkpoint: before the broker wrote it to the log.
};

}  // namespace mqstore
