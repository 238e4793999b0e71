#pragma once

#include "tests/damage/sample.hpp"

namespace mqstore::damage {

/// Bytes of one file that the disk fails to read.
struct Unreadable {
  std::string file;
  std::int64_t begin = 0, end = 0;
};

/// A sample after one to six faults.
struct Damaged {
  Files files;
  /// The same as far as it can be read, and with each segment under its right name.
  Files readable;
  std::vector<Unreadable> unreadable;
  std::string story;
};

/// The same seed always gives the same faults.
[[nodiscard]] Damaged damage_at_random(const Sample& sample, std::uint64_t seed);

}  // namespace mqstore::damage
