#pragma once

#include <string_view>

#include "formats/hashes.hpp"
#include "formats/queue_entry.hpp"
#include "formats/record.hpp"
#include "formats/stand_in.hpp"

namespace mqstore {

/// By its tag, or by a size that leaves no room for one.
[[nodiscard]] inline bool is_of_stand_in(const QueueEntry& entry, std::string_view topic) {
  return entry.tags_code == java_hash(kLostTag) ||
         static_cast<std::size_t>(entry.size) == record_layout::kMinBytes + topic.size();
}

}  // namespace mqstore
