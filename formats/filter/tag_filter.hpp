#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mqstore {

/// A consumer's tag expression: "*", or tags between "||".
class TagFilter {
 public:
  /// Throws bad_input where RocketMQ refuses the expression.
  explicit TagFilter(std::string_view expression);

  /// An untagged message has the empty tag.
  [[nodiscard]] bool matches(std::string_view tag) const;

  /// Whether this is the hash of a wanted tag, or what slight damage could make of one.
  [[nodiscard]] bool may_match(std::int32_t tags_code) const;

 private:
  bool everything_;
  std::vector<std::string> tags_;
  std::vector<std::int32_t> hashes_;
};

}  // namespace mqstore
