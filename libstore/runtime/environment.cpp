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

}  // namespace

Timestamp now() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

std::string local_time(Timestamp time, const char* format) {
  const std::time_t seconds = time / 1000;
  std::tm local{};
  if (::localtime_r(&seconds, &local) == nullptr) return {};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &local)};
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
