#pragma once

#include <functional>
#include <set>

#include "tests/damage/faults.hpp"
#include "tests/support/failing_reads.hpp"

// What the seeded tests share. The environment chooses the cases:
//
//   DAMAGE_FIRST, DAMAGE_COUNT   The seeds.
//   DAMAGE_KEEP                  A new directory that gets the damaged stores of the first seed.
namespace mqstore::damage {

/// Returns what is to be counted about the case, or throws. `story` is printed if it throws.
using SeededCase =
    std::function<std::set<std::string>(Sample& sample, std::uint64_t seed, std::string& story)>;

[[nodiscard]] std::vector<std::uint64_t> chosen_seeds(std::uint64_t usual_count);
/// Runs each seed on its sample, prints the counts, and fails the test if a case throws.
void check_seeds(const SeededCase& run, const std::vector<std::uint64_t>& seeds);
/// Writes a store to DAMAGE_KEEP/name, unless one is there, with the broker.conf beside it.
void keep_if_asked(const Path& name, const Files& files, const StoreOptions& options);

[[nodiscard]] io::ReadObserver failing_reads(const Path& store,
                                             const std::vector<Unreadable>& ranges);
void require_same(const Files& found, const Files& wanted, const char* promise);
/// Throws Broken unless verify passes and a plan is empty.
void require_nothing_left(const Path& store, const StoreOptions& options);
[[nodiscard]] bool has_empty_log_directory(const Files& files);

}  // namespace mqstore::damage
