#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "libstore/search/match.hpp"
#include "mqstore/selection.hpp"

// Decides, for each selected record, whether it is sent and to which topic.
namespace mqstore::replay {

enum class Skip {
  delayed,  ///< Parked for a delay or timer; its delivered copy is a record of its own.
  half,     ///< A transaction's message before its commit.
  rolled_back,
  retry,        ///< One group's retry or dead letter, which was not asked for.
  bookkeeping,  ///< The broker's own records, and repair's.
  unreadable,   ///< It does not say where it belongs, or its inner batch is broken.
  too_far_off,  ///< Due later than the target can delay a message.
};

/// As the summary spells it.
[[nodiscard]] std::string_view name_of(Skip reason);

using TopicMap = std::map<std::string, std::string, std::less<>>;

/// The views borrow from the record or the topic map.
struct Sorted {
  std::optional<Skip> skip;
  std::string_view source_topic;  ///< For a retry or a parked message, where it was first sent.
  std::string_view topic;         ///< On the target.
  std::int32_t queue_id = 0;
  bool is_retry = false;
};

/// `selection` is the one that found the match. Parked messages are sent only if it asks for
/// pending ones, and retries only if it names their group or topic.
[[nodiscard]] Sorted sort(const Match& match, const Selection& selection, const TopicMap& topics);

}  // namespace mqstore::replay
