#include "formats/filter/tag_filter.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/hashes.hpp"
#include "formats/text.hpp"

namespace mqstore {

TagFilter::TagFilter(std::string_view expression)
    : everything_(expression.empty() || expression == "*") {
  if (everything_) return;
  constexpr std::string_view kOr = "||";
  bool only_separators = true;
  while (!expression.empty()) {
    const std::string_view piece = expression.substr(0, expression.find(kOr));
    expression.remove_prefix(std::min(expression.size(), piece.size() + kOr.size()));
    if (!piece.empty()) only_separators = false;
    const std::string_view tag = trim(piece);
    if (tag.empty()) continue;
    tags_.emplace_back(tag);
    hashes_.push_back(java_hash(tag));
  }
  if (only_separators) {
    fail(ErrorKind::bad_input, "the tag expression names no tag; write it like 'TagA || TagB'");
  }
}

bool TagFilter::matches(std::string_view tag) const {
  return everything_ || std::find(tags_.begin(), tags_.end(), tag) != tags_.end();
}

bool TagFilter::may_match(std::int32_t tags_code) const {
  return everything_ || std::any_of(hashes_.begin(), hashes_.end(),
                                    [&](std::int32_t hash) { return is_near(hash, tags_code); });
}

}  // namespace mqstore
