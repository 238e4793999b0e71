#include "libstore/log/segment_size.hpp"

#include <algorithm>
#include <numeric>

#include "libstore/io/directory.hpp"
#include "libstore/layout/segment_head.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

/// What the end of a file's content shows.
struct FileEnd {
  std::int64_t size = 0;
  std::int64_t size_by_blank = 0;  ///< 0 if the content does not end in an end-of-file blank.
  bool is_full = false;            ///< There is no room left for a blank.
};

FileEnd end_of_file(const io::Path& path) {
  using namespace record_layout;
  const auto file = io::File::open_if_present(path);
  if (!file) return {};
  const std::int64_t end = file->end_of_content(io::Unreadable::is_content);
  FileEnd result{.size = file->size()};
  if (end < kBlankBytes) return result;
  std::array<char, kBlankBytes> last{};
  file->read_at(end - kBlankBytes, last);
  if (load_be<std::uint32_t>(&last[kMagicAt]) == kBlankMagic) {
    result.size_by_blank = end - kBlankBytes + load_be<std::int32_t>(last.data());
  }
  result.is_full = result.size - end < kBlankBytes;
  return result;
}

}  // namespace

std::int64_t true_segment_bytes(const io::FileChain& chain, std::int64_t expected_bytes) {
  const auto& members = chain.members();
  const auto follow_on = [&](const auto& a, const auto& b) {
    return b.start - a.start == chain.file_bytes();
  };
  if ((members.size() == 1 && chain.strays().empty()) ||
      std::adjacent_find(members.begin(), members.end(), follow_on) != members.end()) {
    return chain.file_bytes();
  }
  std::vector<io::Path> files(chain.strays().begin(), chain.strays().end());
  for (const auto& member : members) files.push_back(chain.path_of(member));

  io::SizeWeights by_blank, by_size;
  std::int64_t distance = 0, largest = 0, count = 0;
  bool was_cut = false;
  for (const io::Path& path : files) {
    try {
      if (!std::filesystem::is_regular_file(path) || !SegmentHead(path).starts_with_record()) {
        continue;
      }
      const std::int64_t start = SegmentHead(path).start();
      const FileEnd end = end_of_file(path);
      if (start < 0 || end.size == 0) continue;
      if (end.size_by_blank > 0 && start % end.size_by_blank == 0) ++by_blank[end.size_by_blank];
      if (start % end.size == 0 && !end.is_full) ++by_size[end.size];
      largest = std::max(largest, end.size);
      was_cut |= end.is_full;
      if (start_in_name(path.filename().native()) != start) continue;
      distance = std::gcd(distance, start);
      ++count;
    } catch (const Error&) {
      continue;  // A file that cannot be read shows nothing here. The scan reports it.
    }
  }
  if (!by_blank.empty()) return io::likeliest_file_bytes(by_blank, expected_bytes, 1);
  if (was_cut && count > 1 && distance >= largest) {
    if (expected_bytes >= largest && distance % expected_bytes == 0) return expected_bytes;
    if (distance <= INT32_MAX) return distance;
  }
  return members.empty() ? io::likeliest_file_bytes(by_size, chain.file_bytes(), 1)
                         : chain.file_bytes();
}

}  // namespace mqstore
