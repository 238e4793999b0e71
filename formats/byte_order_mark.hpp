#pragma once

#include <string_view>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore {

/// The start of a text file without its UTF-8 mark. Throws bad_input if it is marked as UTF-16.
[[nodiscard]] inline std::string_view without_byte_order_mark(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail(ErrorKind::bad_input, "the text is UTF-16; convert it with: iconv -f UTF-16 -t UTF-8");
  }
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace mqstore
