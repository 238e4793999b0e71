#include "formats/pop_checkpoint.hpp"

#include <nlohmann/json.hpp>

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

}  // namespace mqstore
