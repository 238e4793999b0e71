#pragma once

#include <string>
#include <string_view>

#include "formats/byte_block.hpp"
#include "formats/text.hpp"
#include "mqstore/message.hpp"

// Encoded properties are: name 0x01 value 0x02, repeated, with no escaping. The last 0x02 is
// optional, a pair with an empty name or value does not count, and the last duplicate wins.
namespace mqstore {

namespace property {
inline constexpr std::string_view kTags = "TAGS", kKeys = "KEYS", kUniqueKey = "UNIQ_KEY",
                                  kDelay = "DELAY", kCrc = "__CRC32#", kInnerCount = "INNER_NUM",
                                  kInnerBase = "INNER_BASE",
                                  kMultiDispatch = "INNER_MULTI_DISPATCH",
                                  kMultiOffsets = "INNER_MULTI_QUEUE_OFFSET",
                                  kRealTopic = "REAL_TOPIC", kRealQueueId = "REAL_QID",
                                  kTimerDue = "TIMER_OUT_MS", kTimerCancels = "TIMER_DEL_UNIQKEY";
/// With these, and with kDelay, a producer asks for more than plain storing.
inline constexpr std::string_view kTimerSeconds = "TIMER_DELAY_SEC", kTimerMs = "TIMER_DELAY_MS",
                                  kTimerDeliverAt = "TIMER_DELIVER_MS", kHalfMessage = "TRAN_MSG",
                                  kShardingKey = "__SHARDINGKEY";
/// A broker or a client sets these when it writes a message again.
inline constexpr std::string_view kRetryTopic = "RETRY_TOPIC", kOriginId = "ORIGIN_MESSAGE_ID",
                                  kFirstPopTime = "1ST_POP_TIME", kTimerRolls = "TIMER_ROLL_TIMES",
                                  kCheckTimes = "TRANSACTION_CHECK_TIMES",
                                  kPreparedQueueOffset = "TRAN_PREPARED_QUEUE_OFFSET";
}  // namespace property

inline constexpr char kNameEnd = '\x01', kValueEnd = '\x02';
inline constexpr std::size_t kMaxPropertiesBytes = 32767;

inline constexpr auto kIsSeparator = [](ByteBlock bytes) {
  return (bytes == kNameEnd) | (bytes == kValueEnd);
};

/// Visits (name, value) in stored order, duplicates included.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_property(std::string_view encoded, Visit&& visit) {
  const char *const end = encoded.data() + encoded.size(), *name = encoded.data(),
                    *name_end = nullptr;
  for (std::size_t at = 0; at <= encoded.size(); at += kByteBlockSize) {
    for (unsigned stops = stops_at(encoded, at, kIsSeparator); stops != 0; stops &= stops - 1) {
      const char* stop = encoded.data() + at + lowest_bit(stops);
      if (stop != end && *stop == kNameEnd) {
        if (name_end == nullptr) name_end = stop;
        continue;
      }
      if (name_end != nullptr && name_end != name && name_end + 1 != stop) {
        visit(std::string_view(name, name_end), std::string_view(name_end + 1, stop));
      }
      if (stop == end) return;
      name = stop + 1;
      name_end = nullptr;
    }
  }
}

/// Empty if absent.
[[nodiscard]] std::string_view find_property(std::string_view encoded, std::string_view name);

[[nodiscard]] Properties decode_properties(std::string_view encoded);

[[nodiscard]] inline std::size_t encoded_property_size(std::string_view name,
                                                       std::string_view value) {
  return name.size() + value.size() + 2;
}
/// Writes the name, the value and two separators, and returns the end. Throws bad_input for what
/// the encoding cannot hold: an empty name or a separator byte.
char* put_property(char* out, std::string_view name, std::string_view value);
void append_property(std::string& encoded, std::string_view name, std::string_view value);

[[nodiscard]] std::string encode_properties(const Properties& properties);

/// True for the properties that hold only where the record lies now, and are set again or dropped
/// when it is written or sent again.
[[nodiscard]] inline bool depends_on_position(std::string_view name) {
  return name == property::kCrc || name == property::kInnerBase || name == property::kMultiOffsets;
}

}  // namespace mqstore
