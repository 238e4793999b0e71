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
  bool has_misplaced_segment = false;
};

/// The same seed always gives the same faults.
[[nodiscard]] Damaged damage_at_random(const Sample& sample, std::uint64_t seed);
/// Strikes `files`, a copy of the sample, and mostly near the record with the number `near`.
[[nodiscard]] Damaged damage_at_random(const Sample& sample, Files files, std::size_t near,
                                       std::uint64_t seed);

}  // namespace mqstore::damage
