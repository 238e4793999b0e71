#include "libstore/search/nearest_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/nearest.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {

std::string no_such_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string>& known) {
  std::string text = fmt::format("the store has no {} '{}'", kind, printable(name));
  std::string_view separator = "; nearest: ";
  for (const std::string& candidate : nearest_names(name, known)) {
    text += separator;
    text += printable(candidate);
    separator = ", ";
  }
  return text;
}

std::vector<std::string> known_topics(const Store& store) {
  std::set<std::string> names;
  const TopicTable table(store);
  for (const auto& [name, config] : table.topics()) names.insert(name);
  if (const auto catalog = QueueCatalog::if_readable(store)) {
    for (std::string& name : catalog->topics()) names.insert(std::move(name));
  }
  return {names.begin(), names.end()};
}

void warn_if_unknown_topic(const Store& store, std::string_view topic) {
  if (const auto catalog = QueueCatalog::if_readable(store); catalog && catalog->kind_of(topic))
    return;
  const auto known = known_topics(store);
  if (!std::binary_search(known.begin(), known.end(), topic)) {
    store.warn(no_such_name("topic", topic, known));
  }
}

void warn_if_unknown_group(const Store& store, const ConsumerOffsets& offsets,
                           const std::string& group) {
  if (offsets.by_group().contains(group)) return;
  std::vector<std::string> known = subscription_groups(store);
  if (std::find(known.begin(), known.end(), group) != known.end()) return;
  for_each_saved_position(store, [&known](SavedPosition position) {
    if (!position.group.empty() && (known.empty() || known.back() != position.group)) {
      known.push_back(std::move(position.group));
    }
  });
  store.warn(no_such_name("group", group, known));
}

}  // namespace mqstore
