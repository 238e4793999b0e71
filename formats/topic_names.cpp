#include "formats/topic_names.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

using namespace std::string_view_literals;

constexpr auto kIsClientCharacter = [] {
  std::array<bool, 256> table{};
  for (const char c : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%|_-"sv) {
    table[c] = true;
  }
  return table;
}();

}  // namespace

bool is_client_character(char c) { return kIsClientCharacter[static_cast<unsigned char>(c)]; }

void check_topic_name(std::string_view topic) {
  if (topic.empty()) fail(ErrorKind::bad_input, "the topic is empty");
  const bool per_group = is_retry_topic(topic);
  const std::size_t limit = per_group ? kMaxLongTopicBytes : kMaxTopicBytes;
  if (topic.size() > limit) {
    fail(ErrorKind::bad_input, "topic '{}...' has {} bytes; the limit is {}",
         printable(topic.substr(0, 40)), topic.size(), limit);
  }
  for (const char c : topic) {
    if (is_client_character(c)) continue;
    // The broker builds some names itself, from a group and a topic or from the cluster's name.
    if ((c == '+' || c == '.') && (per_group || topic.starts_with(topic_name::kSystemPrefix)))
      continue;
    fail(ErrorKind::bad_input, "topic '{}' is not allowed; use only A-Z a-z 0-9 % | _ -",
         printable(topic));
  }
}

bool is_safe_directory_name(std::string_view name) {
  const auto unsafe = [](char c) { return c == '/' || static_cast<unsigned char>(c) < ' '; };
  return !name.empty() && name.size() <= kMaxLongTopicBytes && name != "." && name != ".." &&
         std::none_of(name.begin(), name.end(), unsafe) && is_utf8(name);
}

std::optional<PopRetryName> split_pop_retry_name(
    std::string_view name, const std::function<bool(const PopRetryName&)>& is_known) {
  if (!name.starts_with(topic_name::kRetryPrefix)) return std::nullopt;
  name = without_retry_prefix(name);
  const bool has_plus = name.find('+') != std::string_view::npos;
  for (std::size_t at = name.size(); at-- > 1;) {
    if (name[at] != (has_plus ? '+' : '_') || at + 1 == name.size()) continue;
    const PopRetryName parts{name.substr(0, at), name.substr(at + 1)};
    if (has_plus || is_known(parts)) return parts;
  }
  return std::nullopt;
}

std::string_view group_of_pop_retry(std::string_view name, std::string_view topic) {
  const auto has_topic = [topic](const PopRetryName& parts) { return parts.topic == topic; };
  const auto parts = split_pop_retry_name(name, has_topic);
  return parts && has_topic(*parts) ? parts->group : std::string_view();
}

bool holds_parked_messages(std::string_view topic) {
  using namespace topic_name;
  return topic == kSchedule || topic == kTimer || topic == kHalf || topic == kRocksDbHalf ||
         topic == kCheckedTooOften;
}

std::string_view destination_of(std::string_view topic, std::string_view properties) {
  if (!holds_parked_messages(topic)) return topic;
  const std::string_view real_topic = find_property(properties, property::kRealTopic);
  return real_topic.empty() ? topic : real_topic;
}

bool is_system_topic(std::string_view topic) {
  constexpr std::array kNames{topic_name::kSchedule,
                              topic_name::kCheckedTooOften,
                              "SELF_TEST_TOPIC"sv,
                              "OFFSET_MOVED_EVENT"sv,
                              "TBW102"sv,
                              "BenchmarkTest"sv,
                              "CHECKPOINT_TOPIC"sv};
  return topic.starts_with(topic_name::kSystemPrefix) || topic.starts_with("RMQ_SYS_") ||
         std::find(kNames.begin(), kNames.end(), topic) != kNames.end();
}

}  // namespace mqstore
