#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "mqstore/position.hpp"

namespace mqstore {

/// What a broker notes when it hands messages to a pop consumer. It reads them again from the log,
/// to retry those that are not acknowledged in time.
struct PopCheckpoint {
  static constexpr std::string_view kTag = "ck";

  /// From the body of a record with that tag, or of an ack. Nothing if it is neither.
  [[nodiscard]] static std::optional<PopCheckpoint> decode(std::string_view body);
  /// From a key in kvStore/: time (8), group, @, topic, @, queue id (4), @, queue offset (8).
  [[nodiscard]] static std::optional<PopCheckpoint> from_key(std::string_view key);

  std::string group;
  QueueKey queue;
  QueueOffset first;
};

}  // namespace mqstore
