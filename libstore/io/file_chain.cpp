#include "libstore/io/file_chain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "formats/invariant.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore::io {
namespace {

constexpr std::size_t kNameDigits = 20;
// Far beyond any real stream, and low enough that adding sizes to a position cannot overflow.
constexpr std::int64_t kMaxStart = std::int64_t{1} << 62;

SizeWeights size_weights(const std::vector<FileChain::Member>& members) {
  SizeWeights weights;
  for (std::size_t i = 0; i < members.size(); ++i) {
    // A size counts for more than a distance, which a missing file doubles.
    if (members[i].size > 0 && members[i].start % members[i].size == 0)
      weights[members[i].size] += 2;
    const std::int64_t distance = i == 0 ? 0 : members[i].start - members[i - 1].start;
    if (distance > 0 && members[i].start % distance == 0) ++weights[distance];
  }
  return weights;
}

std::int64_t infer_file_bytes(const std::vector<FileChain::Member>& members,
                              std::int64_t expected_bytes, std::int64_t unit_bytes) {
  const SizeWeights weights = size_weights(members);
  const std::int64_t likeliest = likeliest_file_bytes(weights, expected_bytes, unit_bytes);
  const auto fits_all_names = [&members](std::int64_t bytes) {
    return std::all_of(members.begin(), members.end(),
                       [bytes](const auto& member) { return member.start % bytes == 0; });
  };
  // The size of a file that was cut short must not make strays of files that are rightly named.
  const bool is_refuted = weights.contains(expected_bytes) && fits_all_names(expected_bytes) &&
                          !fits_all_names(likeliest);
  return is_refuted ? expected_bytes : likeliest;
}

}  // namespace

std::int64_t likeliest_file_bytes(const SizeWeights& weights, std::int64_t expected_bytes,
                                  std::int64_t unit_bytes) {
  assert_that(unit_bytes > 0, "the units of a file have a size");
  auto best = std::tuple(0, true, expected_bytes);
  for (const auto& [bytes, weight] : weights) {
    if (bytes % unit_bytes != 0 || bytes > INT32_MAX) continue;
    best = std::max(best, std::tuple(weight, bytes == expected_bytes, bytes));
  }
  return std::get<2>(best);
}

FileChain::FileChain(const std::vector<Path>& directories, std::int64_t expected_bytes,
                     std::int64_t unit_bytes, ReadErrors* errors, std::int64_t known_bytes)
    : errors_(errors) {
  std::vector<Member> named;
  for (const Path& directory : directories) {
    for (const DirectoryEntry& entry : list_directory(directory, errors)) {
      const std::int64_t start = parse_decimal(entry.name).value_or(-1);
      if (entry.is_directory || entry.name.size() != kNameDigits || start < 0 ||
          start > kMaxStart) {
        strays_.push_back(directory / entry.name);
      } else {
        named.push_back({start, entry.size, entry.modified_ns, directories_.size()});
      }
    }
    directories_.push_back(directory);
  }
  std::stable_sort(named.begin(), named.end(),
                   [](const Member& a, const Member& b) { return a.start < b.start; });
  file_bytes_ = known_bytes > 0 ? known_bytes : infer_file_bytes(named, expected_bytes, unit_bytes);
  for (const Member& member : named) {
    if (member.start % file_bytes_ != 0 ||
        (!members_.empty() && members_.back().start == member.start)) {
      strays_.push_back(path_of(member));
    } else {
      members_.push_back(member);
    }
  }
}

FileChain FileChain::of_one_file(const Path& file, std::int64_t start) {
  const FileStatus status = status_of(file).value_or(FileStatus{});
  FileChain chain;
  chain.directories_ = {file.parent_path()};
  chain.only_name_ = file.filename();
  chain.members_ = {
      {std::clamp<std::int64_t>(start, 0, kMaxStart), status.size, status.modified_ns}};
  chain.file_bytes_ = std::max<std::int64_t>(status.size, 1);
  return chain;
}

std::string FileChain::name_for(std::int64_t start) { return fmt::format("{:020}", start); }

Path FileChain::path_of(const Member& member) const {
  return Path(directories_[member.directory]) /
         (only_name_.empty() ? name_for(member.start) : only_name_);
}

const FileChain::Member* FileChain::at_or_after(std::int64_t position) const {
  const auto found = std::partition_point(
      members_.begin(), members_.end(),
      [&](const Member& member) { return member.start + file_bytes_ <= position; });
  return found == members_.end() ? nullptr : &*found;
}

const FileChain::Member* FileChain::at(std::int64_t position) const {
  const Member* member = at_or_after(position);
  return member != nullptr && member->start <= position ? member : nullptr;
}

void FileChain::read(std::int64_t position, std::span<char> out) const {
  while (!out.empty()) {
    const std::int64_t within = position % file_bytes_;
    const auto piece = out.first(std::min<std::size_t>(out.size(), file_bytes_ - within));
    const Member* member = at(position);
    if (const auto file =
            member == nullptr ? std::nullopt : File::open_if_present(path_of(*member), errors_)) {
      file->read_at(within, piece);
    } else {
      std::fill(piece.begin(), piece.end(), 0);
    }
    position += static_cast<std::int64_t>(piece.size());
    out = out.subspan(piece.size());
  }
}

}  // namespace mqstore::io
