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
  explicit SqlFilter(std::string_view expression);

  /// The names of the properties that it reads, and the JSON pointers of the body's fields.
  [[nodiscard]] const std::vector<std::string>& properties() const { return properties_; }
  [[nodiscard]] const std::vector<std::string>& fields() const { return fields_; }

  /// `body` is needed only if there are fields(). May be called from several threads.
  [[nodiscard]] Verdict evaluate(std::string_view encoded_properties,
                                 std::string_view body = {}) const;

 private:
  void list_names(sql::Node& node);

  sql::Node root_;
  std::vector<std::string> properties_, fields_;
};

}  // namespace mqstore
