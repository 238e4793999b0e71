#include "libstore/io/read_errors.hpp"
#include "formats/invariant.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

namespace mqstore::io {

// File systems report a bad checksum as EBADMSG, and bad metadata as EUCLEAN. A direct read shows
// the block layer's own codes: ENODATA for a bad sector, EILSEQ and EREMOTEIO from the device.
bool is_disk_failure(int error) {
  return error == EIO || error == EBADMSG || error == EUCLEAN || error == ENODATA ||
         error == EILSEQ || error == EREMOTEIO;
}

void add_extent(std::vector<Extent>& extents, Extent range) {
  const auto first = std::partition_point(extents.begin(), extents.end(),
                                          [&](Extent one) { return one.end < range.begin; });
  auto last = first;
  for (; last != extents.end() && last->begin <= range.end; ++last) {
    range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
  }
  extents.insert(extents.erase(first, last), range);
}

void remove_extent(std::vector<Extent>& extents, Extent range) {
  auto found = std::partition_point(extents.begin(), extents.end(),
                                    [&](Extent one) { return one.end <= range.begin; });
  assert_that(found != extents.end() && found->begin <= range.begin && range.end <= found->end,
              "a removed range lies in one extent");
  const Extent before{found->begin, range.begin};
  found->begin = range.end;
  if (found->begin == found->end) found = extents.erase(found);
  if (before.begin < before.end) extents.insert(found, before);
}

std::string describe(std::span<const Extent> extents) {
  constexpr std::size_t kMostShown = 8;
  if (extents.empty() || extents.front().end == 0) return "any of it";
  std::string text;
  for (const Extent one : extents.first(std::min(extents.size(), kMostShown))) {
    text += fmt::format("{}{} to {}", text.empty() ? "bytes " : ", ", one.begin, one.end - 1);
  }
  if (extents.size() > kMostShown) text += fmt::format(" and {} more", extents.size() - kMostShown);
  return text;
}

void ReadErrors::note(const Path& path, Extent range) {
  const std::lock_guard lock(mutex_);
  if (handler_ && !places_.contains(path)) handler_(path, range);
  add_extent(places_[path], range);
  empty_ = false;
}

void ReadErrors::pass_on(ReadErrors* other) const {
  if (other == nullptr) return;
  for (const auto& [path, extents] : all()) {
    for (const Extent extent : extents) other->note(path, extent);
  }
}

bool ReadErrors::has(const Path& path) const {
  if (empty_) return false;
  const std::lock_guard lock(mutex_);
  return places_.contains(path);
}

std::map<Path, std::vector<Extent>> ReadErrors::all() const {
  const std::lock_guard lock(mutex_);
  return places_;
}

void note_or_fail(ReadErrors* errors, std::string_view action, const Path& path, Extent range) {
  const int error = errno;
  if (errors != nullptr && is_disk_failure(error)) return errors->note(path, range);
  const std::string what =
      range.end == 0 ? std::string(action) : fmt::format("{} byte {} of", action, range.begin);
  errno = error;
  fail_with_errno(what, path);
}

}  // namespace mqstore::io
