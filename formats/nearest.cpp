#include "formats/nearest.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include "formats/utf8.hpp"

namespace mqstore {
namespace {

/// Levenshtein distance, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> nearest_names(std::string_view name, const std::vector<std::string>& known,
                                       std::size_t most_edits) {
  constexpr std::size_t kNamesShown = 3, kBytesCompared = 255;
  std::set<std::pair<std::size_t, std::string_view>> nearest;
  for (const std::string_view candidate : known) {
    nearest.emplace(
        edit_distance(name.substr(0, kBytesCompared), candidate.substr(0, kBytesCompared)),
        candidate);
    if (nearest.size() > kNamesShown) nearest.erase(std::prev(nearest.end()));
  }
  std::vector<std::string> names;
  for (const auto& [distance, candidate] : nearest) {
    if (distance <= std::min(most_edits, nearest.begin()->first + 2)) names.emplace_back(candidate);
  }
  return names;
}

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& known) {
  constexpr std::size_t kShortestStart = 3;
  std::vector<std::string> meant = nearest_names(typed, known, 1);
  for (const std::string& name : known) {
    if (typed.size() >= kShortestStart && name.starts_with(typed)) meant.push_back(name);
  }
  if (meant.empty())
    meant = nearest_names(typed, known, std::min<std::size_t>(2, typed.size() / 2));
  return meant.empty() ? "" : "; did you mean '" + printable(meant.front()) + "'?";
}

}  // namespace mqstore
