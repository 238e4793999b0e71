#include "formats/pop_checkpoint.hpp"

#include <nlohmann/json.hpp>

#include "formats/bytes.hpp"
#include "formats/text.hpp"

namespace mqstore {

std::optional<PopCheckpoint> PopCheckpoint::decode(std::string_view body) {
  // It is one flat object. Whatever lies deeper is dropped while it is read.
  const auto is_flat = [](int depth, auto /*event*/, auto& /*value*/) { return depth <= 1; };
  const auto json = nlohmann::json::parse(body, is_flat, false);
  const auto has_text = [&](const char* key) {
    return json.contains(key) && json[key].is_string();
  };
  const auto has_number = [&](const char* key) {
    return json.contains(key) && json[key].is_number_integer();
  };
  if (!has_text("c") || !has_text("t") || !has_number("q") || !has_number("so"))
    return std::nullopt;
  return PopCheckpoint{json["c"].get<std::string>(),
                       {json["t"].get<std::string>(), json["q"].get<std::int32_t>()},
                       {json["so"].get<std::int64_t>()}};
}

std::optional<PopCheckpoint> PopCheckpoint::from_key(std::string_view key) {
  constexpr std::size_t kTimeBytes = 8, kNumbersBytes = 14, kQueueIdAt = 1, kOffsetAt = 6;
  if (key.size() < kTimeBytes + kNumbersBytes) return std::nullopt;
  const std::string_view numbers = key.substr(key.size() - kNumbersBytes);
  std::string_view topic = key.substr(kTimeBytes, key.size() - kTimeBytes - kNumbersBytes);
  const std::string_view group = take_until(topic, '@');
  if (topic.empty() || numbers[kQueueIdAt - 1] != '@' || numbers[kOffsetAt - 1] != '@') {
    return std::nullopt;
  }
  return PopCheckpoint{std::string(group),
                       {std::string(topic), load_be<std::int32_t>(&numbers[kQueueIdAt])},
                       {load_be<std::int64_t>(&numbers[kOffsetAt])}};
}

}  // namespace mqstore
