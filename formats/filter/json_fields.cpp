#include "formats/filter/json_fields.hpp"

#include <simdjson.h>

#include <algorithm>

#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

sql::Value value_of_element(simdjson::dom::element element) {
  if (element.is_string()) return element.get_string().value_unsafe();
  if (element.is_int64()) return element.get_int64().value_unsafe();
  if (element.is_number()) return element.get_double().value_unsafe();
  if (element.is_bool()) return element.get_bool().value_unsafe();
  return element.is_null() ? sql::Null{} : sql::Value(true);
}

}  // namespace

void read_json_fields(std::string_view json, std::span<const std::string> pointers,
                      std::span<sql::Value> values) {
  std::fill(values.begin(), values.end(), sql::Null{});
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  thread_local simdjson::dom::parser parser;
  simdjson::dom::element root, field;
  if (!trim(json).starts_with('{') && !trim(json).starts_with('[')) return;
  if (parser.parse(json.data(), json.size()).get(root) != simdjson::SUCCESS) {
    return std::fill(values.begin(), values.end(), sql::Failure{});
  }
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    if (root.at_pointer(pointers[i]).get(field) != simdjson::SUCCESS) continue;
    values[i] = value_of_element(field);
  }
}

}  // namespace mqstore
