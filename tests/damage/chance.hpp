#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace mqstore::damage {

/// The same seed gives the same numbers with every standard library.
class Chance {
 public:
  explicit Chance(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(next() % static_cast<std::uint64_t>(limit));
  }
  bool one_in(std::int64_t count) { return below(count) == 0; }
  template <typename Items>
  const typename Items::value_type& pick(const Items& items) {
    return *std::next(items.begin(), below(std::ssize(items)));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace mqstore::damage
