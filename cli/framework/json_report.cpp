#include "cli/framework/json_report.hpp"

#include <nlohmann/json.hpp>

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
  return value_->dump(-1, ' ', false, Value::error_handler_t::replace) + '\n';
}

}  // namespace mqstore::cli
