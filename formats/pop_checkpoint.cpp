#include "formats/pop_checkpoint.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/bytes.hpp"
#include "formats/text.hpp"

namespace mqstore {
namespace {

/// It is one object of values and lists. Whatever lies deeper is dropped while it is read.
nlohmann::json parse_pop_object(std::string_view text) {
  const auto is_shallow = [](int depth, auto /*event*/, auto& /*value*/) { return depth <= 2; };
  return nlohmann::json::parse(text, is_shallow, false);
}

std::optional<std::int64_t> pop_number(const nlohmann::json& object, const char* key) {
  if (!object.contains(key) || !object[key].is_number_integer()) return std::nullopt;
  return object[key].get<std::int64_t>();
}

std::vector<std::int64_t> pop_numbers(const nlohmann::json& object, const char* key) {
  std::vector<std::int64_t> numbers;
  if (!object.contains(key) || !object[key].is_array()) return numbers;
  for (const nlohmann::json& item : object[key]) {
    if (numbers.size() == PopCheckpoint::kMostOffsets) break;
    if (item.is_number_integer()) numbers.push_back(item.get<std::int64_t>());
  }
  return numbers;
}

/// Like Java's, the sum wraps.
std::int64_t pop_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

/// "d" has the distances from the first offset; without it, "n" offsets follow each other. "bm" has
/// a bit for each.
void read_handed_out(const nlohmann::json& json, PopCheckpoint& pop) {
  constexpr std::int64_t kBits = 32;
  std::vector<std::int64_t> distances = pop_numbers(json, "d");
  const std::int64_t count = distances.empty() ? pop_number(json, "n").value_or(0) : 0;
  for (std::int64_t i = 0; i < std::min<std::int64_t>(count, INT8_MAX); ++i) distances.push_back(i);
  const auto bits = static_cast<std::uint64_t>(pop_number(json, "bm").value_or(0));
  for (std::int64_t i = 0; i < std::ssize(distances); ++i) {
    pop.handed_out.push_back({pop_sum(pop.first.value, distances[i])});
    if (i < kBits && (bits >> i & 1) != 0) pop.acked.push_back(pop.handed_out.back());
  }
}

}  // namespace

std::optional<PopCheckpoint> PopCheckpoint::decode(std::string_view body) {
  const nlohmann::json json = parse_pop_object(body);
  const auto has_text = [&](const char* key) {
    return json.contains(key) && json[key].is_string();
  };
  const auto queue_id = pop_number(json, "q"), start = pop_number(json, "so");
  if (!has_text("c") || !has_text("t") || !queue_id || !start) return std::nullopt;
  PopCheckpoint pop{json["c"].get<std::string>(),
                    {json["t"].get<std::string>(), static_cast<std::int32_t>(*queue_id)},
                    {*start},
                    pop_number(json, "pt").value_or(0)};
  pop.invisible_until = pop_sum(pop.pop_time, pop_number(json, "it").value_or(0));
  read_handed_out(json, pop);
  for (const std::int64_t offset : pop_numbers(json, "aol")) pop.acked.push_back({offset});
  // A batch ack has an "ao" too, which means nothing.
  if (const auto offset = pop_number(json, "ao"); offset && !json.contains("aol")) {
    pop.acked.push_back({*offset});
  }
  return pop;
}

std::optional<PopCheckpoint> PopCheckpoint::from_row(std::string_view key, std::string_view value) {
  constexpr std::size_t kTimeBytes = 8, kNumbersBytes = 14, kQueueIdAt = 1, kOffsetAt = 6;
  if (key.size() < kTimeBytes + kNumbersBytes) return std::nullopt;
  const std::string_view numbers = key.substr(key.size() - kNumbersBytes);
  std::string_view topic = key.substr(kTimeBytes, key.size() - kTimeBytes - kNumbersBytes);
  const std::string_view group = take_until(topic, '@');
  if (topic.empty() || numbers[kQueueIdAt - 1] != '@' || numbers[kOffsetAt - 1] != '@') {
    return std::nullopt;
  }
  const QueueOffset offset{load_be<std::int64_t>(&numbers[kOffsetAt])};
  const auto until = load_be<Timestamp>(key.data());
  return PopCheckpoint{std::string(group),
                       {std::string(topic), load_be<std::int32_t>(&numbers[kQueueIdAt])},
                       offset,
                       pop_number(parse_pop_object(value), "popTime").value_or(until),
                       until,
                       {offset}};
}

}  // namespace mqstore
