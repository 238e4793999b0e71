#include "formats/delay_levels.hpp"

#include "formats/filter/java_numbers.hpp"
#include "formats/text.hpp"

namespace mqstore {

std::optional<std::vector<std::int64_t>> parse_delay_levels(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr std::int64_t kUnitMs[] = {1000, 60'000, 3'600'000, 86'400'000};
  std::vector<std::int64_t> delays;
  constexpr std::int64_t kMostMs = std::int64_t{1} << 60;
  text = trim(text);
  // A broker splits at each blank, and fails at an empty piece.
  bool valid = !text.empty() && text.find("  ") == std::string_view::npos;
  for_each_piece(text, ' ', [&](std::string_view level) {
    const std::size_t unit = kUnits.find(level.back());
    const auto count = parse_java_long(level.substr(0, level.size() - 1));
    valid = valid && count && unit != std::string_view::npos && *count <= kMostMs / kUnitMs[unit] &&
            *count >= -kMostMs / kUnitMs[unit];
    if (valid) delays.push_back(*count * kUnitMs[unit]);
  });
  return valid ? std::optional(delays) : std::nullopt;
}

}  // namespace mqstore
