#pragma once

#include <string_view>

#include "formats/filter/sql_tree.hpp"

namespace mqstore {

inline constexpr int kMaxSqlNesting = 100;
inline constexpr std::size_t kMaxSqlBytes = 65536;

/// A consumer gets a message only on `yes`.
enum class Verdict { yes, no, unknown, error };

/// A consumer's SQL92 expression, with the grammar and the oddities of RocketMQ 5.
class SqlFilter {
 public:
  /// Throws bad_input for what RocketMQ refuses, and for text after the end of the expression,
  /// which RocketMQ ignores.
  explicit SqlFilter(std::string_view expression) : root_(sql::parse(expression)) {}

  /// Allocates nothing, and may be called from several threads.
  [[nodiscard]] Verdict evaluate(std::string_view encoded_properties) const {
    const sql::Value value = sql::evaluate(root_, encoded_properties);
    if (const bool* truth = std::get_if<bool>(&value)) return *truth ? Verdict::yes : Verdict::no;
    return std::holds_alternative<sql::Failure>(value) ? Verdict::error : Verdict::unknown;
  }

 private:
  sql::Node root_;
};

}  // namespace mqstore
