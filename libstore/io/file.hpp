#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "libstore/io/seam.hpp"

namespace mqstore::io {

enum class Unreadable { is_error, is_content };

/// An open regular file. Every failure throws an io Error that names it.
class File {
 public:
  /// Nothing if there is no such file. With `errors`, which must outlive it, a page that the disk
  /// fails to read is noted there and reads as zeros.
  [[nodiscard]] static std::optional<File> open_if_present(const Path& path,
                                                           ReadErrors* errors = nullptr);
  /// Reads bypass the page cache, so that a bad sector does not fail its neighbours. Buffer, offset
  /// and size must be aligned to the disk's sectors. Nothing if the file system cannot do that.
  [[nodiscard]] static std::optional<File> open_direct(const Path& path);
  [[nodiscard]] static File open(const Path& path, ReadErrors* errors = nullptr);
  /// Creates the file if it is absent, owned as its directory is. Never follows a symbolic link
  /// in the file's own place.
  [[nodiscard]] static File open_for_writing(const Path& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] ReadErrors* read_errors() const { return errors_; }
  [[nodiscard]] std::int64_t size() const;
  /// False once the file has been removed, or another has been renamed over it.
  [[nodiscard]] bool is_at_its_path() const;

  /// Fills `out`, with zeros where the file has ended. Returns how many bytes were really there.
  std::size_t read_at(std::int64_t position, std::span<char> out) const;
  /// The same in one attempt. Returns -1 and sets errno if that fails.
  [[nodiscard]] std::int64_t try_read_at(std::int64_t position, std::span<char> out) const;
  /// The first stretch at or after `position` that is not a hole; nothing if only holes follow.
  [[nodiscard]] std::optional<Extent> next_data(std::int64_t position) const;
  /// One past the last byte that is not zero; 0 if there is none. Holes cost nothing. Where
  /// unreadable bytes count as content, the answer may lie somewhat beyond them.
  [[nodiscard]] std::int64_t end_of_content(Unreadable unreadable = Unreadable::is_error) const;

  void write_at(std::int64_t position, std::string_view bytes);
  /// Makes the range read as zeros. Writes only where it does not already, so needs no space.
  void erase(Extent range);
  void resize(std::int64_t bytes);
  /// Asks the disk to begin now, so that the next sync() has less to wait for.
  void start_write_back() const;
  void sync() const;

 private:
  File(Path path, int descriptor, ReadErrors* errors = nullptr);

  Path path_;
  int descriptor_ = -1;
  ReadErrors* errors_;
};

/// The whole of a small file; nothing if it is absent. Throws bad_input beyond `limit_bytes`.
/// With `errors`, also nothing if the disk has failed to read any of it.
[[nodiscard]] std::optional<std::string> read_file(const Path& path, std::int64_t limit_bytes,
                                                   ReadErrors* errors = nullptr);

struct SmallFile {
  std::optional<std::string> text;
  std::string problem;  ///< Such as "it is a directory". Empty if it was read, or is absent.
  bool is_too_large = false;
};

/// Like read_file(), but a directory or a file beyond the limit is a result, and is not read.
[[nodiscard]] SmallFile try_read_file(const Path& path, std::int64_t limit_bytes,
                                      ReadErrors* errors = nullptr);

}  // namespace mqstore::io
