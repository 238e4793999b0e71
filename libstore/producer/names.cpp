#include "libstore/producer/names.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"

namespace mqstore::producer {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kMaxNameBytes = 255;

void check_characters(std::string_view what, std::string_view name, std::string_view punctuation) {
  const auto allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  };
  if (name.size() > kMaxNameBytes) {
    fail(ErrorKind::bad_input, "the {} has {} bytes; the limit is {}", what, name.size(),
         kMaxNameBytes);
  }
  if (!std::all_of(name.begin(), name.end(), allowed)) {
    fail(ErrorKind::bad_input, "{} '{}' is not allowed; use only letters, digits and {}", what,
         printable(name), punctuation);
  }
}

}  // namespace

void check_sendable_topic(std::string_view topic) {
  check_topic_name(topic);
  check_characters("topic", topic, "%|_-");
  constexpr std::array kRefused{topic_name::kSchedule, topic_name::kHalf,
                                topic_name::kHalfOp,   topic_name::kCheckedTooOften,
                                "SELF_TEST_TOPIC"sv,   "OFFSET_MOVED_EVENT"sv};
  if (std::find(kRefused.begin(), kRefused.end(), topic) != kRefused.end()) {
    fail(ErrorKind::bad_input, "topic '{}' belongs to the broker, which takes no messages for it",
         topic);
  }
}

void check_group(std::string_view group) {
  if (group.empty()) fail(ErrorKind::bad_input, "the producer group is empty");
  check_characters("producer group", group, "%|_-");
  if (group == "DEFAULT_PRODUCER") {
    fail(ErrorKind::bad_input, "producer group DEFAULT_PRODUCER is reserved; choose another");
  }
}

void check_label(std::string_view what, std::string_view name) {
  check_characters(what, name, "|_-.#@:");
}

std::string with_namespace(std::string_view name_space, std::string_view name) {
  if (name_space.empty() || name.empty() || is_system_topic(name) ||
      name.starts_with("CID_RMQ_SYS_")) {
    return std::string(name);
  }
  std::string_view kind;
  for (const std::string_view prefix : {topic_name::kRetryPrefix, topic_name::kDeadLetterPrefix}) {
    if (name.starts_with(prefix)) kind = prefix;
  }
  const std::string_view bare = name.substr(kind.size());
  if (bare.starts_with(std::string(name_space) + '%')) return std::string(name);
  return fmt::format("{}{}%{}", kind, name_space, bare);
}

std::string implied_namespace(std::string_view name_servers) {
  if (name_servers.starts_with("http://")) name_servers.remove_prefix("http://"sv.size());
  const std::string_view label = take_until(name_servers, '.');
  return label.starts_with("MQ_INST_") && !name_servers.empty() ? std::string(label) : "";
}

}  // namespace mqstore::producer
