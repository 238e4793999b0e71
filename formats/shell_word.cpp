#include "formats/shell_word.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "formats/utf8.hpp"

namespace mqstore {

std::string shell_word(std::string_view path) {
  std::string text = std::string(path.starts_with('-') ? "./" : "").append(path);
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("/._-+%@:,=").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return text;
  const bool needs_escapes = printable(text) != text;
  std::string quoted = needs_escapes ? "$'" : "'";
  for (const char c : text) {
    if (needs_escapes && !is_plain(c)) {
      quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      quoted += c == '\'' ? "'\\''" : std::string(1, c);
    }
  }
  return quoted + "'";
}

}  // namespace mqstore
