#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

namespace mqstore {

/// A growing run of bytes that is written in place. Unlike std::string it never zero-fills.
class Buffer {
 public:
  /// Where to write at most `bytes` more. Follow with keep().
  [[nodiscard]] char* room(std::size_t bytes) {
    if (capacity_ - size_ < bytes) grow(size_ + bytes);
    return data_.get() + size_;
  }
  /// Makes the content end at `end`, which lies in the content or in the last room().
  void keep(const char* end) { size_ = static_cast<std::size_t>(end - data_.get()); }
  /// Adds `bytes` bytes for the caller to fill.
  [[nodiscard]] char* extend(std::size_t bytes) {
    char* start = room(bytes);
    size_ += bytes;
    return start;
  }
  void append(std::string_view bytes) {
    std::copy(bytes.begin(), bytes.end(), extend(bytes.size()));
  }
  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  [[nodiscard]] char* data() { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }

 private:
  static constexpr std::size_t kLeastCapacity = 120;

  [[gnu::noinline]] void grow(std::size_t needed) {
    capacity_ = std::max({needed, capacity_ + capacity_ / 2, kLeastCapacity});
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(data_.get(), size_, larger.get());
    data_ = std::move(larger);
  }

  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0, capacity_ = 0;
};

/// Copies `bytes` to `out` and returns the end.
inline char* put(char* out, std::string_view bytes) {
  return std::copy(bytes.begin(), bytes.end(), out);
}

}  // namespace mqstore
