#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mqstore {

/// The few of `known` that `name` most resembles, the nearest first. None needs more than
/// `most_edits` changes of one letter. Case does not count.
[[nodiscard]] std::vector<std::string> nearest_names(std::string_view name,
                                                     const std::vector<std::string>& known,
                                                     std::size_t most_edits = std::string::npos);

/// "; did you mean 'dump'?", if `typed` is a misspelling or the start of one of `known`.
[[nodiscard]] std::string did_you_mean(std::string_view typed,
                                       const std::vector<std::string>& known);

}  // namespace mqstore
