#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "formats/unique_key.hpp"
#include "mqstore/position.hpp"

// What the host tells us besides files: time, memory, cores and chance.
namespace mqstore::runtime {

[[nodiscard]] Timestamp now();
/// In the host's zone, by strftime's `format`; empty if the time has no such form.
[[nodiscard]] std::string local_time(Timestamp time, const char* format);
[[nodiscard]] std::string utc_time(Timestamp time, const char* format);

[[nodiscard]] std::int64_t physical_memory_bytes();

/// `jobs` itself, or for 0 the number of cores, up to what a scan can keep busy.
[[nodiscard]] unsigned thread_count(unsigned jobs);

[[nodiscard]] std::array<std::uint64_t, 2> random_secret();

/// A key that no other thread or process will make.
[[nodiscard]] UniqueKey new_unique_key();

}  // namespace mqstore::runtime
