#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/properties.hpp"

namespace mqstore {

/// Properties in order of first appearance; a later value replaces an earlier one. It borrows names
/// and values, and can be reused without allocating.
class PropertyList {
 public:
  struct Pair {
    std::string_view name, value;
  };

  void clear() { pairs_.clear(); }
  /// Throws bad_input once there are more than a record could hold.
  void set(std::string_view name, std::string_view value) {
    for (Pair& pair : pairs_) {
      if (pair.name.size() != name.size() || (!name.empty() && pair.name[0] != name[0]) ||
          pair.name != name) {
        continue;
      }
      pair.value = value;
      return;
    }
    if (pairs_.size() == kMostPairs) refuse_more();
    // Field by field: copying a struct that was just written makes the processor wait for it.
    Pair& added = pairs_.emplace_back();
    added.name = {name.data(), name.size()};
    added.value = {value.data(), value.size()};
  }
  /// Empty if absent.
  [[nodiscard]] std::string_view get(std::string_view name) const;
  [[nodiscard]] std::span<const Pair> pairs() const { return pairs_; }

  /// For a new record, so without those that depend on position. Valid until the next call. Throws
  /// bad_input for what the encoding cannot hold.
  [[nodiscard]] std::string_view encode();

 private:
  static constexpr std::size_t kMostPairs = (kMaxPropertiesBytes + 1) / 4;  // Of one-byte texts.

  [[noreturn]] static void refuse_more();

  std::vector<Pair> pairs_;
  std::string encoded_;
};

}  // namespace mqstore
