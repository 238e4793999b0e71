#include "cli/text/width.hpp"

#include <clocale>
#include <cwchar>

#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::string_view kEllipsis = "…";

// Our output is UTF-8 whatever the user's locale says.
std::size_t take_cells(std::string_view& text) {
  const char32_t point = take_code_point(text);
  if (point < 0x80) return 1;
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUtf8);
  const int cells = wcwidth(static_cast<wchar_t>(point));
  uselocale(before);
  return cells < 0 ? 1 : cells;
}

std::string_view head(std::string_view text, std::size_t width) {
  std::string_view rest = text;
  for (std::size_t used = 0; !rest.empty();) {
    std::string_view next = rest;
    used += take_cells(next);
    if (used > width) break;
    rest = next;
  }
  return text.substr(0, text.size() - rest.size());
}

std::string_view tail(std::string_view text, std::size_t width) {
  for (std::size_t left = display_width(text); left > width;) left -= take_cells(text);
  return text;
}

}  // namespace

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += take_cells(text);
  return width;
}

std::string cut_end(std::string_view text, std::size_t width) {
  if (head(text, width).size() == text.size()) return std::string(text);
  if (width == 0) return {};
  return std::string(head(text, width - 1)).append(kEllipsis);
}

std::string cut_middle(std::string_view text, std::size_t width) {
  if (width < 3 || display_width(text) <= width) return cut_end(text, width);
  const std::string_view start = head(text, width / 2);
  return std::string(start).append(kEllipsis).append(tail(text, width - 1 - display_width(start)));
}

std::string wrap(std::string_view text, std::size_t width, std::size_t indent) {
  std::string out;
  std::size_t column = indent;
  for_each_piece(text, ' ', [&](std::string_view word) {
    const std::size_t cells = display_width(word);
    if (!out.empty() && column + 1 + cells > width) {
      out.append("\n").append(indent, ' ');
      column = indent;
    } else if (!out.empty()) {
      out += ' ';
      ++column;
    }
    out += word;
    column += cells;
  });
  return out;
}

}  // namespace mqstore::cli
