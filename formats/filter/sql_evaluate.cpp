#include <algorithm>
#include <optional>

#include "formats/filter/java_numbers.hpp"
#include "formats/filter/sql_tree.hpp"
#include "formats/properties.hpp"
#include "formats/text.hpp"

namespace mqstore::sql {
namespace {

template <typename Type>
bool is(const Value& value) {
  return std::holds_alternative<Type>(value);
}

bool is_exactly(const Value& value, bool truth) {
  return is<bool>(value) && std::get<bool>(value) == truth;
}

std::int64_t as_long(const Value& number) {
  return is<std::int32_t>(number) ? std::get<std::int32_t>(number) : std::get<std::int64_t>(number);
}

double as_double(const Value& number) {
  return is<double>(number) ? std::get<double>(number) : static_cast<double>(as_long(number));
}

// Text takes the type of what it is compared with.
Value convert(const Value& value, const Value& like) {
  if (!is<std::string_view>(value)) return value;
  const auto text = std::get<std::string_view>(value);
  if (is<bool>(like)) return equal_but_for_case(text, "true");
  if (is<std::int32_t>(like) || is<std::int64_t>(like)) {
    const std::optional<std::int64_t> number = parse_java_long(text);
    if (!number || (is<std::int32_t>(like) && *number != static_cast<std::int32_t>(*number))) {
      return Failure{};
    }
    return *number;
  }
  const std::optional<double> number = parse_java_double(text);
  return number ? Value(*number) : Failure{};
}

// The sign of left - right, neither of them NULL. Nothing if they cannot be compared.
std::optional<int> order(const Value& left, const Value& right) {
  if (is<bool>(left) && is<std::string_view>(right)) return std::nullopt;
  const Value a = convert(left, right), b = convert(right, left);
  if (is<Failure>(a) || is<Failure>(b)) return std::nullopt;
  if (is<bool>(a) != is<bool>(b)) return -1;
  if (is<bool>(a)) return int{std::get<bool>(a)} - int{std::get<bool>(b)};
  if (is<double>(a) || is<double>(b)) return compare_java_doubles(as_double(a), as_double(b));
  return int{as_long(a) > as_long(b)} - int{as_long(a) < as_long(b)};
}

Value equal(const Value& left, const Value& right) {
  if (is<Failure>(left) || is<Failure>(right)) return Failure{};
  if (is<Null>(right)) return is<Null>(left);
  if (is<Null>(left)) return Null{};
  if (is<std::string_view>(left) && is<std::string_view>(right)) {
    return std::get<std::string_view>(left) == std::get<std::string_view>(right);
  }
  const std::optional<int> sign = order(left, right);
  return sign ? Value(*sign == 0) : Failure{};
}

Value compare(Op op, const Value& left, const Node& right_node, const Names& names) {
  if (is<Null>(left) || is<Failure>(left)) return left;
  const Value right = evaluate(right_node, names);
  if (is<Null>(right) || is<Failure>(right)) return right;
  const std::optional<int> sign = order(left, right);
  if (!sign) return Failure{};
  if (*sign == 0) return op == Op::less_or_equal || op == Op::greater_or_equal;
  return (*sign < 0) == (op == Op::less || op == Op::less_or_equal);
}

// Three-valued OR (`decisive` is true) or AND, which looks no further once it is decided.
template <typename Operand>
Value combine(bool decisive, std::size_t count, Operand&& operand) {
  bool unknown = false;
  for (std::size_t i = 0; i < count; ++i) {
    const Value value = operand(i);
    if (is<Failure>(value) || is_exactly(value, decisive)) return value;
    unknown = unknown || is<Null>(value);
  }
  return unknown ? Null{} : Value(!decisive);
}

Value between(const Node& node, const Value& subject, const Names& names) {
  const Op against_low = node.negated ? Op::less : Op::greater_or_equal;
  const Op against_high = node.negated ? Op::greater : Op::less_or_equal;
  return combine(node.negated, 2, [&](std::size_t i) {
    return compare(i == 0 ? against_low : against_high, subject, node.operands[i + 1], names);
  });
}

// Unlike IN, these are FALSE for NULL and for an empty pattern, negated or not.
Value has_substring(const Node& node, const Value& subject) {
  const std::string& pattern = node.texts[0];
  if (pattern.empty()) return false;
  if (is<Failure>(subject)) return subject;
  if (!is<std::string_view>(subject)) return false;
  const auto text = std::get<std::string_view>(subject);
  if (node.op == Op::starts_with) return text.starts_with(pattern) != node.negated;
  if (node.op == Op::ends_with) return text.ends_with(pattern) != node.negated;
  return (text.find(pattern) != std::string_view::npos) != node.negated;
}

// The list has only strings, but a field may be a number.
bool is_listed(const Node& node, const Value& subject) {
  if (const auto* text = std::get_if<std::string_view>(&subject)) {
    return std::binary_search(node.texts.begin(), node.texts.end(), *text);
  }
  return std::ranges::any_of(
      node.texts, [&](std::string_view text) { return is_exactly(equal(text, subject), true); });
}

Value negate(const Value& value) {
  if (is<std::int32_t>(value)) return -std::get<std::int32_t>(value);
  if (is<std::int64_t>(value)) return -std::max(std::get<std::int64_t>(value), -INT64_MAX);
  if (is<double>(value)) return -std::get<double>(value);
  return is<Failure>(value) ? value : Null{};
}

}  // namespace

Value evaluate(const Node& node, const Names& names) {
  const auto operand = [&](std::size_t i) { return evaluate(node.operands[i], names); };
  switch (node.op) {
    case Op::literal:
      return node.value;
    case Op::string:
      return std::string_view(node.texts[0]);
    case Op::property: {
      const std::string_view text = find_property(names.encoded_properties, node.texts[0]);
      return text.empty() ? Null{} : Value(text);
    }
    case Op::field:
      return names.fields[std::get<std::int32_t>(node.value)];
    case Op::negate:
      return negate(operand(0));
    case Op::is_true: {  // A property is text, and text is never TRUE.
      const Value value = operand(0);
      return is<Null>(value) || is<Failure>(value) ? value : is_exactly(value, true);
    }
    case Op::logical_not: {
      const Value value = operand(0);
      return is<bool>(value) ? !std::get<bool>(value) : value;
    }
    case Op::all:
    case Op::any:
      return combine(node.op == Op::any, node.operands.size(), operand);
    case Op::equal:
      return equal(operand(0), operand(1));
    case Op::less:
    case Op::less_or_equal:
    case Op::greater:
    case Op::greater_or_equal:
      return compare(node.op, operand(0), node.operands[1], names);
    case Op::between:
      return between(node, operand(0), names);
    case Op::in: {
      const Value value = operand(0);
      if (is<Null>(value) || is<Failure>(value)) return value;
      return is_listed(node, value) != node.negated;
    }
    case Op::contains:
    case Op::starts_with:
    case Op::ends_with:
      return has_substring(node, operand(0));
  }
  return Failure{};
}

}  // namespace mqstore::sql
