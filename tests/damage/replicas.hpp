#pragma once

#include <functional>

#include "mqstore/check.hpp"
#include "tests/damage/faults.hpp"
#include "tests/damage/histories.hpp"

namespace mqstore::damage {

/// One copy of a sample, after all that has happened to it.
struct Replica : Damaged {
  bool is_forked = false;
  /// What an earlier repair of it reported, if there was one.
  std::optional<RepairReport> earlier;
  /// How it is named as a source: files and folders in it, or "" for the store.
  std::vector<std::string> parts;
};

/// Two or three copies. The first is the one to be healed, and has the sample's history.
struct Replicas {
  std::vector<Replica> copies;
  Fork fork;
  std::string story;
};

/// Repairs the files with no source. Nothing, and no change, if that is refused.
using RepairAlone = std::function<std::optional<RepairReport>(Files& files)>;

[[nodiscard]] Replicas replicas_at_random(const Sample& sample, std::uint64_t seed,
                                          const RepairAlone& repair_alone);

}  // namespace mqstore::damage
