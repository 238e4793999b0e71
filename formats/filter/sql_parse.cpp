#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "formats/failure.hpp"
#include "formats/filter/java_numbers.hpp"
#include "formats/filter/sql_filter.hpp"
#include "formats/filter/sql_tokens.hpp"
#include "formats/utf8.hpp"

// Recursive descent, loosest level first: OR, AND, equality, ordering, prefix operators. NOT is a
// prefix operator, so it binds tighter than any comparison.
namespace mqstore::sql {
namespace {

using Spelling = std::pair<std::string_view, Op>;
constexpr std::array<Spelling, 4> kOrderings = {
    {{"<", Op::less}, {"<=", Op::less_or_equal}, {">", Op::greater}, {">=", Op::greater_or_equal}}};
constexpr std::array<Spelling, 3> kSubstringTests = {
    {{"CONTAINS", Op::contains}, {"STARTSWITH", Op::starts_with}, {"ENDSWITH", Op::ends_with}}};

bool is_constant(const Node& node) { return node.op == Op::literal || node.op == Op::string; }

bool is_null(const Node& node) {
  return node.op == Op::literal && std::holds_alternative<Null>(node.value);
}

bool is_condition(const Node& node) {
  return node.op >= Op::is_true || is_null(node) || std::holds_alternative<bool>(node.value);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  Node whole() {
    Node root = condition(disjunction(), 0);
    const std::string_view rest = text_.substr(token().at);
    if (rest.empty() || rest.starts_with("--")) return root;
    if (rest.starts_with("LIKE") || rest.starts_with("like")) {
      refuse_here("there is no LIKE; use CONTAINS, STARTSWITH or ENDSWITH");
    }
    refuse_here("the expression ends before this, and RocketMQ would silently ignore the rest");
  }

 private:
  [[nodiscard]] const Token& token() const { return tokens_[next_]; }

  [[noreturn]] void refuse(std::size_t at, std::string_view why) const {
    if (at == text_.size()) fail(ErrorKind::bad_input, "bad SQL92 filter, at its end: {}", why);
    std::size_t character = 1;
    for (auto before = text_.substr(0, at); !before.empty(); ++character) {
      std::ignore = take_code_point(before);
    }
    std::string excerpt;
    auto rest = text_.substr(at);
    while (!rest.empty() && excerpt.size() < 24) append_code_point(excerpt, take_code_point(rest));
    fail(ErrorKind::bad_input, "bad SQL92 filter, at character {} (\"{}{}\"): {}", character,
         printable(excerpt), rest.empty() ? "" : "...", why);
  }

  [[noreturn]] void refuse_here(std::string_view why) const {
    refuse(token().at, token().kind == Token::illegal ? token().text : why);
  }

  void check_nesting(int depth) const {
    if (depth <= kMaxSqlNesting) return;
    refuse(token().at, fmt::format("it is nested more than {} deep", kMaxSqlNesting));
  }

  bool accept(std::string_view word) {
    const bool fixed = token().kind == Token::keyword || token().kind == Token::symbol;
    if (!fixed || token().text != word) return false;
    ++next_;
    return true;
  }

  template <typename Spellings>
  std::optional<Op> accept_any(const Spellings& spellings) {
    for (const auto& [word, op] : spellings) {
      if (accept(word)) return op;
    }
    return std::nullopt;
  }

  void expect(std::string_view word) {
    if (!accept(word)) refuse_here(fmt::format("expected {}", word));
  }

  std::string quoted_string() {
    if (token().kind != Token::string) refuse_here("expected a string in single quotes");
    return tokens_[next_++].text;
  }

  void adopt(Node& parent, Node operand) const {
    parent.height = std::max(parent.height, operand.height + 1);
    check_nesting(parent.height);
    parent.operands.push_back(std::move(operand));
  }

  template <typename... Operands>
  Node make(Op op, Operands... operands) const {
    Node node{.op = op};
    (adopt(node, std::move(operands)), ...);
    return node;
  }

  Node condition(Node node, std::size_t at) const {
    if (node.op == Op::property || node.op == Op::field) return make(Op::is_true, std::move(node));
    if (!is_condition(node)) refuse(at, "this is a value, where a condition is needed");
    return node;
  }

  Node orderable(Node node, std::size_t at) const {
    if (node.op == Op::string) refuse(at, "<, > and BETWEEN compare numbers; leave out the quotes");
    if (is_condition(node)) refuse(at, "<, > and BETWEEN compare numbers, and this is not one");
    return node;
  }

  Node chain(Op op, std::string_view word, Node (Parser::*operand)()) {
    std::size_t at = token().at;
    Node first = (this->*operand)();
    if (!accept(word)) return first;
    Node node = make(op, condition(std::move(first), at));
    do {
      at = token().at;
      adopt(node, condition((this->*operand)(), at));
    } while (accept(word));
    return node;
  }

  Node disjunction() { return chain(Op::any, "OR", &Parser::conjunction); }
  Node conjunction() { return chain(Op::all, "AND", &Parser::equality); }

  Node equality() {
    const std::size_t at = token().at;
    for (Node left = ordering();;) {
      bool negated = accept("<>");
      Node right;
      if (negated || accept("=")) {
        right = ordering();
        if (is_null(left) || is_null(right))
          refuse(at, "test for NULL with IS NULL or IS NOT NULL");
        if (is_constant(left) && is_constant(right) && is_condition(left) && !is_condition(right)) {
          refuse(at, "TRUE and FALSE cannot be compared with a number or a string");
        }
      } else if (accept("IS")) {
        negated = accept("NOT");
        expect("NULL");
      } else {
        return left;
      }
      left = make(Op::equal, std::move(left), std::move(right));
      if (negated) left = make(Op::logical_not, std::move(left));
    }
  }

  Node ordering() {
    const std::size_t at = token().at;
    for (Node left = prefixed();;) {
      if (const std::optional<Op> op = accept_any(kOrderings)) {
        left = orderable(std::move(left), at);
        left = make(*op, std::move(left), bound());
        continue;
      }
      const bool negated = accept("NOT");
      if (accept("BETWEEN")) {
        left = between(orderable(std::move(left), at), negated);
      } else if (accept("IN")) {
        if (left.op != Op::property && left.op != Op::field)
          refuse(at, "IN needs a property name on its left");
        left = list(std::move(left));
      } else if (const std::optional<Op> op = accept_any(kSubstringTests)) {
        left = make(*op, std::move(left));
        left.texts = {quoted_string()};
      } else if (negated) {
        refuse_here("expected BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH after NOT");
      } else {
        return left;
      }
      left.negated = negated;
    }
  }

  Node bound() {
    const std::size_t at = token().at;
    return orderable(prefixed(), at);
  }

  Node between(Node subject, bool negated) {
    const std::size_t at = token().at;
    Node low = bound();
    expect("AND");
    Node high = bound();
    if (!negated && is_constant(low) && is_constant(high) &&
        std::get<bool>(evaluate(make(Op::less, high, low), {}))) {
      refuse(at, "the first value of BETWEEN is greater than the second");
    }
    return make(Op::between, std::move(subject), std::move(low), std::move(high));
  }

  Node list(Node subject) {
    Node node = make(Op::in, std::move(subject));
    expect("(");
    do {
      node.texts.push_back(quoted_string());
    } while (accept(","));
    expect(")");
    std::sort(node.texts.begin(), node.texts.end());
    return node;
  }

  Node prefixed() {
    check_nesting(++depth_);
    Node node;
    if (accept("+")) {
      node = prefixed();
    } else if (accept("-")) {
      node = make(Op::negate, prefixed());
    } else if (accept("NOT")) {
      const std::size_t at = token().at;
      node = make(Op::logical_not, condition(prefixed(), at));
    } else if (accept("(")) {
      node = disjunction();
      expect(")");
    } else {
      node = leaf();
    }
    --depth_;
    return node;
  }

  Node leaf() {
    if (accept("NULL")) return {};
    if (accept("TRUE")) return {.value = true};
    if (accept("FALSE")) return {.value = false};
    if (token().kind == Token::string) return {.op = Op::string, .texts = {quoted_string()}};
    if (token().kind == Token::name) {
      const std::string& name = tokens_[next_++].text;
      return {.op = name.starts_with(kBodyPrefix) ? Op::field : Op::property, .texts = {name}};
    }
    Node node{.value = number()};
    ++next_;
    return node;
  }

  [[nodiscard]] Value number() const {
    if (token().kind == Token::real) {
      const double value = parse_java_double(token().text).value_or(0);
      if (value == 0) refuse_here("RocketMQ refuses zero as a decimal fraction; write 0");
      if (std::isinf(value)) refuse_here("this number is too large");
      return value;
    }
    if (token().kind != Token::integer) refuse_here("expected a property name or a value");
    const std::optional<std::int64_t> value = parse_java_long(token().text);
    if (!value) refuse_here("this number is too large");
    const auto narrow = static_cast<std::int32_t>(*value);
    return narrow == *value ? Value(narrow) : Value(*value);
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace

Node parse(std::string_view expression) {
  if (expression.size() > kMaxSqlBytes) {
    fail(ErrorKind::bad_input, "the SQL92 filter is longer than {} bytes", kMaxSqlBytes);
  }
  return Parser(expression).whole();
}

}  // namespace mqstore::sql
