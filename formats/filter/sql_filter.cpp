#include "formats/filter/sql_filter.hpp"

#include <algorithm>

#include "formats/filter/json_fields.hpp"

namespace mqstore {

SqlFilter::SqlFilter(std::string_view expression) : root_(sql::parse(expression)) {
  list_names(root_);
}

void SqlFilter::list_names(sql::Node& node) {
  if (node.op == sql::Op::property) properties_.push_back(node.texts[0]);
  if (node.op == sql::Op::field) {
    node.value = static_cast<std::int32_t>(fields_.size());
    std::ranges::replace(fields_.emplace_back(node.texts[0], sql::kBodyPrefix.size() - 1), '.',
                         '/');
  }
  for (sql::Node& operand : node.operands) list_names(operand);
}

Verdict SqlFilter::evaluate(std::string_view encoded_properties, std::string_view body) const {
  sql::Names names{encoded_properties};
  if (!fields_.empty()) {
    thread_local std::vector<sql::Value> values;
    values.resize(fields_.size());
    read_json_fields(body, fields_, values);
    names.fields = values;
  }
  const sql::Value value = sql::evaluate(root_, names);
  if (const bool* truth = std::get_if<bool>(&value)) return *truth ? Verdict::yes : Verdict::no;
  return std::holds_alternative<sql::Failure>(value) ? Verdict::error : Verdict::unknown;
}

}  // namespace mqstore
