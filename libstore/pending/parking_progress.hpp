#pragma once

#include <map>
#include <optional>

#include "libstore/layout/store.hpp"

namespace mqstore {

/// How far the broker had got with its parked messages when it last saved. What a file cannot tell
/// is left at the start, which only means that more messages must be checked against the log.
struct ParkingProgress {
  [[nodiscard]] static ParkingProgress read(const Store& store);

  /// The next offset to deliver, by queue id of the schedule topic.
  std::map<std::int32_t, QueueOffset> delays;
  /// The next offset to be put on the timer wheel, and the time up to which that has fired.
  QueueOffset timer_offset;
  Timestamp timer_time = 0;
  /// The next half message to be checked back.
  QueueOffset half_offset;
  /// Whether `delays` was saved after the last delivery.
  bool delays_are_exact = false;
};

}  // namespace mqstore
