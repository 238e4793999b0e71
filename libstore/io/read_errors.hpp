#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "libstore/io/seam.hpp"

namespace mqstore::io {

/// Whether an errno blames the disk or its file system, and not the path or the permissions.
[[nodiscard]] bool is_disk_failure(int error);

/// Adds `range` to sorted extents, joining those that touch.
void add_extent(std::vector<Extent>& extents, Extent range);
/// Takes `range` out of sorted extents. It must lie within one of them.
void remove_extent(std::vector<Extent>& extents, Extent range);

/// "bytes 0 to 4095, 8192 to 12287", for people. An empty extent is "any of it".
[[nodiscard]] std::string describe(std::span<const Extent> extents);

/// The places that the disk has failed to read. A function that is given one notes such a failure
/// here and goes on, as if the bytes were zeros or the file were absent. Safe from several threads.
class ReadErrors {
 public:
  /// Hears of the first failure in each file. If it throws, the read fails and nothing is noted.
  using Handler = std::function<void(const Path& path, Extent range)>;

  explicit ReadErrors(Handler handler = {}) : handler_(std::move(handler)) {}

  /// `range` is empty if the file cannot be opened, or the directory listed.
  void note(const Path& path, Extent range);
  /// Notes them all in `other` too, unless that is null.
  void pass_on(ReadErrors* other) const;

  [[nodiscard]] bool empty() const { return empty_; }
  [[nodiscard]] bool has(const Path& path) const;
  [[nodiscard]] std::map<Path, std::vector<Extent>> all() const;

 private:
  Handler handler_;
  mutable std::mutex mutex_;
  std::map<Path, std::vector<Extent>> places_;
  std::atomic<bool> empty_ = true;
};

/// Notes the failure that errno tells of, if it is the disk's and there is somewhere to note it.
/// Otherwise throws as fail_with_errno() does, with the offset of `range`.
void note_or_fail(ReadErrors* errors, std::string_view action, const Path& path, Extent range = {});

}  // namespace mqstore::io
