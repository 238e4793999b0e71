#pragma once

#include <atomic>
#include <csignal>
#include <memory>
#include <string_view>
#include <vector>

#include "formats/bytes.hpp"
#include "libstore/io/file.hpp"

namespace boost::interprocess {
class mapped_region;
}

namespace mqstore::io {

inline constexpr std::int64_t kLargeBlockBytes = 2 * kMiB;

/// The bytes of a file, in memory. A page that cannot be read shows as zeros, so after reading and
/// before trusting what was read, ask end_of_unreadable(). Several threads may use it at once.
class Mapping {
 public:
  virtual ~Mapping() = default;

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  /// While this is false, all that was read is true. It costs one load.
  [[nodiscard]] bool has_faulted() const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return has_faulted_.load(std::memory_order_relaxed);
  }
  /// One past the last byte of `range` that was touched and could not be read; 0 if there is none.
  [[nodiscard]] virtual std::int64_t end_of_unreadable(Extent range) const = 0;
  /// The next stretch at or after `position` that may hold more than zeros.
  [[nodiscard]] virtual std::optional<Extent> next_content(std::int64_t position) const = 0;
  /// Throws an io Error if the file has become shorter, or if a part of `used` could not be read.
  /// A cut inside a page zeroes bytes without any fault.
  virtual void confirm(Extent used) const = 0;

 protected:
  std::string_view bytes_;
  std::atomic<bool> has_faulted_ = false;
};

/// Bytes that are shown in place of a file's own.
struct Layer {
  Extent extent;
  Path file;                  ///< Empty for zeros.
  std::int64_t position = 0;  ///< Of the first byte, in `file`.
};

/// A whole file, mapped for reading. Touching its bytes never raises SIGBUS. A SIGBUS anywhere else
/// goes to the handler that was installed before the first MappedFile was made.
class MappedFile final : public Mapping {
 public:
  explicit MappedFile(File file) : MappedFile(std::move(file), std::nullopt) {}
  /// The file as if it had this size, and the layers had been written to it in order.
  MappedFile(File file, std::int64_t size, std::span<const Layer> layers);
  ~MappedFile() override;

  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] std::int64_t end_of_unreadable(Extent range) const override;
  [[nodiscard]] std::optional<Extent> next_content(std::int64_t position) const override;
  void confirm(Extent used) const override;

  /// Maps a range that is about to be read in one call instead of many faults, and reads ahead.
  void prefetch(Extent range) const;
  /// From now on the kernel reads kLargeBlockBytes at a time, for a tenth of the CPU time of single
  /// pages.
  void read_in_large_blocks() const;
  /// The parts of the range that are not in the page cache, as whole pages. Does not bring them
  /// there. The kernel shows none to a user who neither owns the file nor may write it.
  [[nodiscard]] std::vector<Extent> uncached(Extent range) const;
  [[nodiscard]] bool is_resident(Extent range) const;
  /// Takes the range out of the page cache, except for pages that are dirty or mapped elsewhere.
  /// Not for a file with layers.
  void evict(Extent range) const;

 private:
  MappedFile(File file, std::optional<std::int64_t> shown_bytes);
  void lay_over(const Layer& layer);
  static void on_bus_error(int signal, siginfo_t* info, void* context);
  bool replace_page(const char* address);
  void check_size() const;

  File file_;
  std::int64_t file_bytes_, layers_end_ = 0;
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  std::vector<std::atomic<std::uint64_t>> faulted_pages_;  ///< A bit for each page.
  mutable std::atomic<std::int64_t> known_content_end_ = 0;
  std::atomic<MappedFile*>* slot_ = nullptr;
};

}  // namespace mqstore::io
