#pragma once

#include <cstdint>
#include <string_view>

// Writes JSON values straight into memory that the caller has reserved. Each returns the end.
namespace mqstore::json_text {

inline constexpr std::size_t kMaxIntegerBytes = 20;

/// Enough room for put_string() of this many bytes.
[[nodiscard]] constexpr std::size_t string_room(std::size_t bytes) { return 6 * bytes + 32; }

char* put_integer(char* out, std::int64_t value);

/// A quoted string. Malformed UTF-8 becomes U+FFFD, as it does in Java.
char* put_string(char* out, std::string_view text);

/// Like put_string(), but gives up and returns null if `text` is not UTF-8.
char* put_string_if_utf8(char* out, std::string_view text);

}  // namespace mqstore::json_text
