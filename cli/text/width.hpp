#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Widths are in terminal cells: a Chinese character or an emoji takes two, an accent none. Every
// argument here is printable text, without colour.
namespace mqstore::cli {

[[nodiscard]] std::size_t display_width(std::string_view text);

/// At most `width` cells, with "…" in place of the end.
[[nodiscard]] std::string cut_end(std::string_view text, std::size_t width);

/// At most `width` cells, with "…" in place of the middle: long names tend to differ at the end.
[[nodiscard]] std::string cut_middle(std::string_view text, std::size_t width);

/// Breaks at spaces so that lines end by column `width`. The text is taken to start at column
/// `indent`, and later lines are indented to match. A word is never split.
[[nodiscard]] std::string wrap(std::string_view text, std::size_t width, std::size_t indent = 0);

}  // namespace mqstore::cli
