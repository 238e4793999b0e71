#pragma once

#include <string>
#include <string_view>

#include "formats/queue_entry.hpp"
#include "formats/record_encoder.hpp"

namespace mqstore {

/// The tag and body of a stand-in, where there is room for them.
inline constexpr std::string_view kLostTag = "MQSTORE_LOST";

/// What a store demands of the records that mqstore makes up.
struct StandInStyle {
  bool property_crc = false;
  bool is_tagged = false;       ///< It has a tag and a body, which take more room.
  bool needs_dup_info = false;  ///< With duplicationEnable, in each record that has properties.

  /// Call it after adding all other properties.
  void add_dup_info(std::string& properties) const;
};

/// A record that holds the place of an absent message in its queue. In the broker's own topics it
/// has what their services read, and leads nowhere.
class StandIn {
 public:
  /// For the first of `count` offsets from `first` on. `topic` must outlive it.
  StandIn(std::string_view topic, QueueKind kind, QueueOffset first, std::int64_t count,
          const StandInStyle& style);

  /// Borrows from this.
  [[nodiscard]] RecordContent content() const;
  [[nodiscard]] std::int64_t size() const {
    return static_cast<std::int64_t>(encoded_size(content()));
  }
  /// How many it takes: more than one only in a batch queue.
  [[nodiscard]] std::int64_t offsets() const { return offsets_; }

  void pad(std::int64_t bytes);

 private:
  std::string_view topic_;
  std::string body_, properties_;
  std::int32_t sys_flag_ = 0;
  std::int64_t offsets_ = 1;
  bool property_crc_;
};

}  // namespace mqstore
