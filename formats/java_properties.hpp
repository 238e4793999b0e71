#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace mqstore {

using JavaProperties = std::map<std::string, std::string, std::less<>>;

/// Reads the syntax of broker.conf: comments, continuation lines, escapes, and `=`, `:` or a space
/// after the key. As in Java, a value keeps the blanks at its end, and a byte order mark is part of
/// the first key. Sets `has_bad_escape` at a Unicode escape that Java refuses.
[[nodiscard]] JavaProperties parse_java_properties(std::string_view text,
                                                   bool* has_bad_escape = nullptr);

/// A value in the form that Java reads back, all in ASCII. Text that is not UTF-8 keeps its bytes.
[[nodiscard]] std::string escape_java_property(std::string_view value);

}  // namespace mqstore
