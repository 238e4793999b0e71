#pragma once

#include <cstddef>
#include <memory>

namespace mqstore::runtime {

/// Memory for a large table that is used at random. It starts as zeros, costs nothing until it is
/// touched, and comes in huge pages where the system has them.
class ZeroedMemory {
 public:
  ZeroedMemory() = default;
  /// Throws std::bad_alloc.
  explicit ZeroedMemory(std::size_t bytes);

  template <typename T = char>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(start_.get());
  }

 private:
  struct Unmap {
    void operator()(void* start) const;
    std::size_t bytes;
  };

  std::unique_ptr<void, Unmap> start_;
};

}  // namespace mqstore::runtime
