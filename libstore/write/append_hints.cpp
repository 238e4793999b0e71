#include "libstore/write/append_hints.hpp"

#include <fmt/core.h>

#include <utility>

#include "formats/properties.hpp"

namespace mqstore {

void AppendHints::warn_of_new(const AppendHints& found, const Store& store) {
  if (!found.ignored_property.empty() && ignored_property.empty()) {
    ignored_property = found.ignored_property;
    store.warn(fmt::format(
        "property {} is stored, but has no effect. To {}, give --as-broker", ignored_property,
        ignored_property == property::kShardingKey ? "choose the queue by it"
                                                   : "delay the message as a broker would"));
  }
  if (found.lacks_key && !std::exchange(lacks_key, true)) {
    store.warn(
        "--by-key has no effect on a message without a key; those take the queues in turn. Give "
        "'keys' or -k");
  }
  if (found.has_queue_id && !std::exchange(has_queue_id, true)) {
    store.warn("--by-key has no effect on a message with a queue id. Leave out 'queueId' and -q");
  }
  if (found.has_too_old_timer && !std::exchange(has_too_old_timer, true)) {
    store.warn(
        "a timer was due more than seven days ago, and a broker skips those. To have it delivered, "
        "run 'mqstore repair --execute' just before the broker starts");
  }
}

}  // namespace mqstore
