#include "cli/framework/json_report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "formats/utf8.hpp"

namespace mqstore::cli {

using Value = nlohmann::ordered_json;

Json::Json(std::nullptr_t) : value_(std::make_shared<Value>()) {}

Json::Json(std::string_view text) : value_(std::make_shared<Value>(text)) {}

Json Json::boolean(bool value) {
  Json json;
  *json.value_ = value;
  return json;
}

Json Json::integer(std::int64_t value) {
  Json json;
  *json.value_ = value;
  return json;
}

Json Json::object(const Fields& fields) {
  Json json;
  *json.value_ = Value::object();
  for (const auto& [name, field] : fields) (*json.value_)[name] = *field.value_;
  return json;
}

Json Json::array(const std::vector<Json>& items) {
  Json json;
  *json.value_ = Value::array();
  for (const Json& item : items) json.value_->push_back(*item.value_);
  return json;
}

std::string Json::line() const {
  const std::string text = value_->dump(-1, ' ', false, Value::error_handler_t::replace);
  // JSON lets DEL and the C1 controls stand, but a terminal would obey them.
  std::string line;
  for (std::string_view rest = text; !rest.empty();) {
    const char32_t point = take_code_point(rest);
    if (point >= 0x7F && point < 0xA0) {
      line += fmt::format("\\u{:04x}", static_cast<unsigned>(point));
    } else {
      append_code_point(line, point);
    }
  }
  return line + '\n';
}

}  // namespace mqstore::cli
