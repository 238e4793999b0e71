#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "libstore/search/match.hpp"

// Hashes that all copies of a message share, retries included. The messages of one batch share
// their UNIQ_KEY and born time, so only the content tells them apart.
namespace mqstore {

[[nodiscard]] inline std::uint64_t hash_of_text(std::string_view text) {
  return std::hash<std::string_view>()(text);
}

/// Of its UNIQ_KEY, or else its born time.
[[nodiscard]] inline std::uint64_t id_hash_of(const RecordView& record) {
  const std::string_view key = find_property(record.properties(), property::kUniqueKey);
  return key.empty() ? static_cast<std::uint64_t>(record.born_timestamp()) : hash_of_text(key);
}

/// The id hash of the timer that the record cancels, as "key" or "topic+key".
[[nodiscard]] inline std::optional<std::uint64_t> cancelled_id(const RecordView& record) {
  if (record.topic() != topic_name::kTimer) return std::nullopt;
  const std::string_view name = find_property(record.properties(), property::kTimerCancels);
  return name.empty() ? std::nullopt : std::optional(hash_of_text(name.substr(name.find('+') + 1)));
}

/// Of its id hash, and its keys, tags and plain body.
[[nodiscard]] inline std::uint64_t content_hash_of(const RecordView& record) {
  constexpr std::uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  std::string scratch;
  std::uint64_t hash = id_hash_of(record);
  for (const std::string_view part :
       {plain_or_stored_body(record, scratch), find_property(record.properties(), property::kKeys),
        find_property(record.properties(), property::kTags)}) {
    hash = hash * kOddFactor + hash_of_text(part);
  }
  return hash;
}

}  // namespace mqstore
