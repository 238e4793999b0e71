#include "libstore/search/nearest_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include "formats/utf8.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kNamesShown = 3, kBytesCompared = 255;

/// Levenshtein distance, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string no_such_name(std::string_view kind, std::string_view name,
                         const std::vector<std::string>& known) {
  std::set<std::pair<std::size_t, std::string_view>> nearest;
  for (const std::string_view candidate : known) {
    nearest.emplace(
        edit_distance(name.substr(0, kBytesCompared), candidate.substr(0, kBytesCompared)),
        candidate);
    if (nearest.size() > kNamesShown) nearest.erase(std::prev(nearest.end()));
  }
  std::string text = fmt::format("the store has no {} '{}'", kind, printable(name));
  std::string_view separator = "; nearest: ";
  for (const auto& [distance, candidate] : nearest) {
    if (distance > nearest.begin()->first + 2) break;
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
  for (const auto& [name, queues] : offsets.by_group()) known.push_back(name);
  if (std::find(known.begin(), known.end(), group) == known.end()) {
    store.warn(no_such_name("group", group, known));
  }
}

}  // namespace mqstore
