#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace mqstore {

using JavaProperties = std::map<std::string, std::string, std::less<>>;

/// Reads the syntax of broker.conf: comments, continuation lines, escapes, and `=`, `:` or a space
/// after the key. Values are trimmed, as the broker trims them. Throws bad_input for UTF-16.
[[nodiscard]] JavaProperties parse_java_properties(std::string_view text);

}  // namespace mqstore
