#include "libstore/runtime/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <random>
#include <thread>

namespace mqstore::runtime {
namespace {

constexpr unsigned kMostDefaultThreads = 8;

std::uint64_t random_bits() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

std::string format_time(Timestamp time, const char* format,
                        std::tm* (*split)(const std::time_t*, std::tm*)) {
  const std::time_t seconds = time / 1000;
  std::tm fields{};
  if (split(&seconds, &fields) == nullptr) return {};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &fields)};
}

}  // namespace

Timestamp now() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

std::string local_time(Timestamp time, const char* format) {
  return format_time(time, format, ::localtime_r);
}

std::string utc_time(Timestamp time, const char* format) {
  return format_time(time, format, ::gmtime_r);
}

std::int64_t physical_memory_bytes() { return ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE); }

unsigned thread_count(unsigned jobs) {
  return jobs != 0 ? jobs
                   : std::clamp(std::thread::hardware_concurrency(), 1U, kMostDefaultThreads);
}

std::array<std::uint64_t, 2> random_secret() {
  std::random_device device;
  std::uniform_int_distribution<std::uint64_t> any;
  return {any(device), any(device)};
}

UniqueKey new_unique_key() {
  thread_local const std::uint64_t origin = random_bits();
  thread_local std::uint64_t serial = random_bits();
  return {origin, serial++};
}

}  // namespace mqstore::runtime
