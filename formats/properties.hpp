#pragma once

#include <string>
#include <string_view>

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
                                  kRealTopic = "REAL_TOPIC", kRealQueueId = "REAL_QID";
}  // namespace property

inline constexpr char kNameEnd = '\x01', kValueEnd = '\x02';
inline constexpr std::size_t kMaxPropertiesBytes = 32767;

/// Visits (name, value) in stored order, duplicates included.
template <typename Visit>
void for_each_property(std::string_view encoded, Visit&& visit) {
  while (!encoded.empty()) {
    const std::string_view pair = take_until(encoded, kValueEnd);
    std::size_t name_bytes = 0;  // A few, too few to be worth a call.
    while (name_bytes < pair.size() && pair[name_bytes] != kNameEnd) ++name_bytes;
    if (name_bytes > 0 && name_bytes + 1 < pair.size()) {
      visit(pair.substr(0, name_bytes), pair.substr(name_bytes + 1));
    }
  }
}

/// Empty if absent.
[[nodiscard]] std::string_view find_property(std::string_view encoded, std::string_view name);

[[nodiscard]] Properties decode_properties(std::string_view encoded);

/// Throws bad_input for what the encoding cannot hold: an empty name or a separator byte.
void append_property(std::string& encoded, std::string_view name, std::string_view value);

[[nodiscard]] std::string encode_properties(const Properties& properties);

/// True for the properties that hold only where the record lies now, and are made anew or dropped
/// when it is written or sent again.
[[nodiscard]] inline bool depends_on_position(std::string_view name) {
  return name == property::kCrc || name == property::kInnerBase || name == property::kMultiOffsets;
}

}  // namespace mqstore
