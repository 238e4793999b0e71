#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

/// "the store has no KIND 'NAME'", followed by those of `known` that it most resembles.
[[nodiscard]] std::string no_such_name(std::string_view kind, std::string_view name,
                                       const std::vector<std::string>& known);

/// The topics that have queue files or an entry in topics.json, sorted.
[[nodiscard]] std::vector<std::string> known_topics(const Store& store);

/// Warns, with the nearest names, unless the topic is among known_topics().
void warn_if_unknown_topic(const Store& store, std::string_view topic);

/// Likewise for a group that has neither committed an offset nor an entry in
/// subscriptionGroup.json.
void warn_if_unknown_group(const Store& store, const ConsumerOffsets& offsets,
                           const std::string& group);

}  // namespace mqstore
