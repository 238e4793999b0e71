#include "formats/message_identity.hpp"

#include <functional>

#include "formats/properties.hpp"

namespace mqstore {

// A producer's resend keeps its UNIQ_KEY and a consumer's retry its born time too, so neither is
// enough to tell a copy from another message. The messages of one batch may share both. They are
// parked only as retries, which name the record that failed.
std::uint64_t identity_of(const RecordView& record, std::string_view real_topic) {
  constexpr std::uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  const std::hash<std::string_view> hash;
  const std::string_view key = find_property(record.properties(), property::kUniqueKey);
  std::uint64_t identity = hash(key.empty() ? record.body() : key);
  if (record.reconsume_times() > 0) {
    identity = identity * kOddFactor + static_cast<std::uint64_t>(record.body_crc());
    identity =
        identity * kOddFactor + hash(find_property(record.properties(), "ORIGIN_MESSAGE_ID"));
  }
  identity = identity * kOddFactor + hash(real_topic);
  identity = identity * kOddFactor + static_cast<std::uint64_t>(record.born_timestamp());
  return identity * kOddFactor + static_cast<std::uint64_t>(record.reconsume_times());
}

}  // namespace mqstore
