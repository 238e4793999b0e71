#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The body of a batch send and of a stored inner batch. Each member is:
// | size (4, inclusive) | 0 (4) | 0 (4) | flag (4) | length (4), body | length (2), properties |
namespace mqstore {

struct BatchMember {
  std::int32_t flag = 0;
  std::string_view body;
  std::string_view properties;  ///< Encoded; at most kMaxPropertiesBytes.
};

inline constexpr std::size_t kBatchMemberOverheadBytes = 22;

void append_batch_member(std::string& batch, const BatchMember& member);

/// Views into `batch`. Throws bad_input if the lengths do not add up.
[[nodiscard]] std::vector<BatchMember> decode_batch_body(std::string_view batch);

}  // namespace mqstore
