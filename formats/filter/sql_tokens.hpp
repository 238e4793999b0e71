#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mqstore::sql {

struct Token {
  enum Kind { keyword, symbol, name, string, integer, real, illegal, end };

  Kind kind;
  std::string text;  ///< A keyword in upper case; a string without its quoting.
  std::size_t at;    ///< Byte position in the expression.
};

/// The last token is `end`, or `illegal` with the reason as its text.
[[nodiscard]] std::vector<Token> tokenize(std::string_view expression);

}  // namespace mqstore::sql
