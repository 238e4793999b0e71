#pragma once

#include <string>
#include <string_view>

namespace mqstore {

/// Writes padded Base64, at most 4/3 of the size plus 4 bytes, and returns the end.
char* put_base64(char* out, std::string_view bytes);

/// Replaces `out` with the decoded bytes. Returns false if `text` is not Base64.
[[nodiscard]] bool decode_base64(std::string_view text, std::string& out);

}  // namespace mqstore
