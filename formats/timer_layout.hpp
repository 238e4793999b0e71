#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/bytes.hpp"
#include "mqstore/position.hpp"

// The files of the timer wheel. None has a checksum. Each decoder reads kBytes bytes.
namespace mqstore {

/// One entry of timerlog/. Those of one slot form a chain, from the newest back.
/// | 52 (4) | previous unit (8) | flags (4) | write time (8) | delay (4) | log offset (8) |
/// | record size (4) | hash of the real topic (4) | reserved (8) |
struct TimerUnit {
  static constexpr std::int32_t kBytes = 52;
  static constexpr std::int32_t kDefault = 1, kRoll = 2, kCancel = 4, kAllFlags = 15;
  static constexpr std::int64_t kNone = -1;
  /// A full file ends in a blank: | bytes left (4) | 0 (8) | kBlankMagic (4) |.
  static constexpr std::int32_t kBlankBytes = 16;
  static constexpr auto kBlankMagic = static_cast<std::int32_t>(0xCBD43194);

  [[nodiscard]] static TimerUnit decode(const char* at);
  void append_to(std::string& out) const;
  static void append_blank(std::string& out, std::int32_t bytes_left);

  [[nodiscard]] bool is_blank() const { return flags == kBlankMagic; }
  /// A broker's recovery ends the timer log at the first unit that is not.
  [[nodiscard]] bool is_valid() const {
    return bytes == kBytes && (flags | kAllFlags) == kAllFlags && slot_time() >= 0;
  }
  [[nodiscard]] bool rolls() const { return (flags & kRoll) != 0; }
  [[nodiscard]] bool cancels() const { return (flags & kCancel) != 0; }
  /// The sum wraps, as in Java.
  [[nodiscard]] Timestamp slot_time() const {
    return static_cast<Timestamp>(static_cast<std::uint64_t>(written) +
                                  static_cast<std::uint64_t>(std::int64_t{delay_ms}));
  }

  std::int32_t bytes = kBytes;
  std::int64_t previous = kNone;
  std::int32_t flags = kDefault;
  Timestamp written = 0;
  std::int32_t delay_ms = 0;
  LogOffset record;
  std::int32_t record_bytes = 0, topic_hash = 0;
  std::int64_t reserved = 0;  ///< A broker writes 0, and never reads it.
};

/// One entry of timerwheel. | time / precision (8) | first unit (8) | last unit (8) | count (4) |
/// | unused (4) |
struct TimerSlot {
  static constexpr std::int64_t kBytes = 32;
  /// The wheel has twice as many slots as a broker looks back, less kBlankSlots.
  static constexpr std::int64_t kSlotsBack = std::int64_t{7} * 24 * 3600, kBlankSlots = 60;
  static constexpr std::int64_t kSlots = 2 * kSlotsBack, kWheelBytes = kSlots * kBytes;

  [[nodiscard]] static TimerSlot decode(const char* at);
  [[nodiscard]] std::string encode() const;
  /// Where in the wheel it belongs.
  [[nodiscard]] std::int64_t position() const { return tick % kSlots * kBytes; }

  std::int64_t tick = 0, first = TimerUnit::kNone, last = TimerUnit::kNone;
  std::int32_t count = 0;
};

/// The number in a name such as "timerwheel.520"; nothing for any other name.
[[nodiscard]] std::optional<std::int64_t> timer_snapshot_position(std::string_view name);

/// config/timercheck: seven numbers of 8 bytes, in this order.
struct TimerCheckpoint {
  static constexpr std::size_t kBytes = 56, kFileBytes = 4096;

  [[nodiscard]] static TimerCheckpoint decode(const char* at);
  [[nodiscard]] std::string encode() const;

  Timestamp read_time = 0;                        ///< Slots before it have fired.
  std::int64_t flushed = 0;                       ///< A position in the timer log.
  QueueOffset queue_offset, master_queue_offset;  ///< The next record to be put on the wheel.
  std::int64_t state_version = 0;
  Timestamp changed = 0;
  std::int64_t counter = 0;
};

}  // namespace mqstore
