#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libstore/search/match.hpp"
#include "mqstore/sending.hpp"

// Decides, for each selected record, whether it is sent, to which topic, and with which properties.
namespace mqstore::replay {

/// The views borrow from the record or the topic map.
struct Routing {
  std::optional<SkipReason> skip;
  std::string_view source_topic;  ///< For a retry or a parked message, where it was first sent.
  std::string_view topic;         ///< On the target.
  std::int32_t queue_id = 0;
  bool is_retry = false;  ///< It was a retry, and goes to its first topic.
  /// For one that stays a retry, in its group's retry topic: its first topic, on the target.
  std::string_view retry_of;
};

/// `selection` is the one that found the match. Parked messages are sent only if it asks for
/// pending ones, and retries only if it names their group or topic.
[[nodiscard]] Routing route_record(const Match& match, const Selection& selection,
                                   const ReplayOptions& options);

/// The bits of a stored sysFlag that describe the message itself.
[[nodiscard]] std::int32_t clean_sys_flag(std::int32_t stored);

/// What decides how a message can travel. The views borrow from the stored properties.
struct MessageTraits {
  bool fits_batch = true;            ///< A broker honours its properties inside a batch.
  std::string_view type = "NORMAL";  ///< As in a topic's message.type.
  std::string_view sharding_key;
};

/// Replaces `out` with the properties that describe the message itself, dropping those that would
/// delay it again, make it a half message, or say where it once lay. Adds a missing UNIQ_KEY.
MessageTraits clean_properties(std::string_view stored, std::string& out);

}  // namespace mqstore::replay
