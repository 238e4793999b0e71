#include "libstore/log/segment_size.hpp"

#include <algorithm>
#include <numeric>

#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/whole_records.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

/// What the end of a file's content shows.
struct FileEnd {
  std::int64_t size = 0;
  std::int64_t size_by_blank = 0;  ///< 0 if the content does not end in an end-of-file blank.
  bool is_full = false;            ///< There is no room left for a blank.
};

FileEnd end_of_file(const io::Path& path, bool is_dledger, io::ReadErrors& errors) {
  using namespace record_layout;
  const auto file = io::File::open_if_present(path, &errors);
  if (!file) return {};
  const std::int64_t end = file->end_of_content(io::Unreadable::is_content);
  FileEnd result{.size = file->size()};
  if (end < kBlankBytes) return result;
  result.is_full = result.size - end < kBlankBytes;
  // DLedger's blank ends with its size, whose last bytes may be zeros.
  constexpr std::int64_t kMostZeros = 3;
  std::array<char, kBlankBytes + kMostZeros> last{};
  file->read_at(end - kBlankBytes, last);
  for (std::int64_t zeros = 0; zeros <= (is_dledger ? kMostZeros : 0); ++zeros) {
    const std::int64_t size = blank_size({&last[zeros], kBlankBytes}, is_dledger);
    if (size >= kBlankBytes) result.size_by_blank = end - kBlankBytes + zeros + size;
  }
  return result;
}

/// What the files that begin with a record say of the segment size.
struct SizeEvidence {
  void add(const io::Path& path) try {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) return;
    const SegmentHead head(path, &failed);
    const std::int64_t start = head.start();
    if (!head.starts_with_record() || start < 0) return;
    const FileEnd end = end_of_file(path, head.is_dledger(), failed);
    if (end.size == 0 || failed.has(path)) return;
    if (end.size_by_blank > 0 && start % end.size_by_blank == 0) ++by_blank[end.size_by_blank];
    if (start % end.size == 0 && !end.is_full) ++by_size[end.size];
    largest = std::max(largest, end.size);
    was_cut |= end.is_full;
    if (start_in_name(path.filename().native()) != start) return;
    distance = std::gcd(distance, start);
    ++rightly_named;
  } catch (const Error&) {
    return;  // A file that cannot be read shows nothing here. The scan reports it.
  }

  io::ReadErrors failed;
  io::SizeWeights by_blank, by_size;
  std::int64_t distance = 0, largest = 0, rightly_named = 0;
  bool was_cut = false;
};

}  // namespace

std::int64_t true_segment_bytes(const io::FileChain& chain, std::int64_t expected_bytes,
                                io::ReadErrors* errors) {
  const auto& members = chain.members();
  const auto follow_on = [&](const auto& a, const auto& b) {
    return b.start - a.start == chain.file_bytes();
  };
  if ((members.size() <= 1 && chain.strays().empty()) ||
      std::adjacent_find(members.begin(), members.end(), follow_on) != members.end()) {
    return chain.file_bytes();
  }
  SizeEvidence files;
  for (const auto& member : members) files.add(chain.path_of(member));
  // A stray may be from another store, so it has no say against a segment that looks whole.
  const bool looks_whole = !files.by_size.empty();
  if (!looks_whole) {
    for (const std::string& stray : chain.strays()) files.add(stray);
  }
  for (const auto& [path, extents] : files.failed.all()) {
    if (errors != nullptr) errors->note(path, extents.front());
  }
  if (!files.by_blank.empty()) return io::likeliest_file_bytes(files.by_blank, expected_bytes, 1);
  if (files.was_cut && files.rightly_named > 1 && files.distance >= files.largest) {
    if (expected_bytes >= files.largest && files.distance % expected_bytes == 0) {
      return expected_bytes;
    }
    if (files.distance <= INT32_MAX) return files.distance;
  }
  return looks_whole ? chain.file_bytes()
                     : io::likeliest_file_bytes(files.by_size, chain.file_bytes(), 1);
}

}  // namespace mqstore
