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
    Pair& pair = pair_named(name);
    pair.value = {value.data(), value.size()};
  }
  /// Empty if absent.
  [[nodiscard]] std::string_view get(std::string_view name) const;
  [[nodiscard]] std::span<const Pair> pairs() const { return pairs_; }

  /// For a new record, so without those that depend on position. Valid until the next call. Throws
  /// bad_input for what the encoding cannot hold.
  [[nodiscard]] std::string_view encode();

 private:
  Pair& pair_named(std::string_view name);

  std::vector<Pair> pairs_;
  std::string encoded_;
};

}  // namespace mqstore
