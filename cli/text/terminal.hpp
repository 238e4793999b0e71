#pragma once

#include <cstddef>
#include <cstdio>
#include <limits>
#include <string>
#include <string_view>

namespace mqstore::cli {

enum class Style { plain, bold, dim, good, warning, bad, accent };

/// What a stream can show. A file or a pipe has no colour and no edge, so nothing is cut for it.
struct Terminal {
  static constexpr std::size_t kNoEdge = std::numeric_limits<int>::max();

  std::size_t columns = kNoEdge;
  bool colour = false;

  [[nodiscard]] static Terminal of(std::FILE* stream);

  [[nodiscard]] bool is_screen() const { return columns != kNoEdge; }
  /// Whether there is room for columns that 80 cells cannot spare.
  [[nodiscard]] bool is_wide() const { return columns >= 120; }
  [[nodiscard]] std::string paint(Style style, std::string_view text) const;
};

}  // namespace mqstore::cli
