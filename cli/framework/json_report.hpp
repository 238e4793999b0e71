#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/position.hpp"

namespace mqstore::cli {

/// A JSON value for a report, without the heavy header:
///
///   console.print(Json::object({{"appended", count}, {"queues", Json::array(rows)}}).line());
///
/// Positions become numbers, an empty optional becomes null, and fields keep their order.
class Json {
 public:
  using Fields = std::vector<std::pair<std::string, Json>>;

  Json(std::nullptr_t = nullptr);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <std::integral Int>
  Json(Int value)
      : Json(std::same_as<Int, bool> ? boolean(value != 0)
                                     : integer(static_cast<std::int64_t>(value))) {}
  template <typename Kind>
  Json(Position<Kind> position) : Json(position.value) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  [[nodiscard]] static Json object(const Fields& fields);
  [[nodiscard]] static Json array(const std::vector<Json>& items);

  /// One line, with its line break. Malformed UTF-8 becomes U+FFFD.
  [[nodiscard]] std::string line() const;

 private:
  static Json boolean(bool value);
  static Json integer(std::int64_t value);

  std::shared_ptr<nlohmann::ordered_json> value_;
};

}  // namespace mqstore::cli
