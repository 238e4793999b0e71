#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace mqstore::sql {

/// What starts the name of a field of the body. RocketMQ has no such names.
inline constexpr std::string_view kBodyPrefix = "body.";

struct Null {};
/// A failed conversion. Unlike NULL it ends the whole evaluation.
struct Failure {};
/// The two integer types differ in which property values they can be compared with.
using Value =
    std::variant<Null, Failure, bool, std::int32_t, std::int64_t, double, std::string_view>;

enum class Op {
  literal,   ///< `value`: a number, a truth value or NULL.
  string,    ///< `texts[0]`.
  property,  ///< Named by `texts[0]`.
  field,     ///< Of a JSON body: `texts[0]` is its name, and `value` its number in the expression.
  negate,
  // The rest are conditions.
  is_true,  ///< A bare name used as a condition.
  logical_not,
  all,
  any,
  equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  between,
  in,  ///< `texts` is sorted.
  contains,
  starts_with,
  ends_with,
};

struct Node {
  Op op = Op::literal;
  bool negated = false;  ///< The NOT of `between`, `in` and the substring tests.
  Value value;
  std::vector<std::string> texts;
  std::vector<Node> operands;
  int height = 1;
};

/// Throws bad_input, pointing at the place.
[[nodiscard]] Node parse(std::string_view expression);

/// What the names of an expression stand for.
struct Names {
  std::string_view encoded_properties;
  std::span<const Value> fields;
};

[[nodiscard]] Value evaluate(const Node& node, const Names& names);

}  // namespace mqstore::sql
