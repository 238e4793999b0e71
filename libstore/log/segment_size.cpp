#include "libstore/log/segment_size.hpp"

#include <algorithm>
#include <numeric>
#include <set>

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
    was_cut |= end.is_full;
    least_bytes = std::max(least_bytes, end.size + (end.is_full ? 1 : 0));
    starts.insert(start);
    by_starts = std::gcd(by_starts, start);
    if (start_in_name(path.filename().native()) == start) by_names = std::gcd(by_names, start);
  } catch (const Error&) {
    return;  // A file that cannot be read shows nothing here. The scan reports it.
  }

  io::ReadErrors failed;
  io::SizeWeights by_blank, by_size;
  /// What divides the starts of all files, and of those whose names confirm them.
  std::int64_t by_starts = 0, by_names = 0;
  std::set<std::int64_t> starts;
  std::int64_t least_bytes = 0;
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
  for (const std::string& stray : chain.strays()) {
    const auto named = start_in_name(io::Path(stray).filename().native());
    if (!looks_whole || named.value_or(0) % chain.file_bytes() != 0) files.add(stray);
  }
  files.failed.pass_on(errors);
  if (!files.by_blank.empty()) return io::likeliest_file_bytes(files.by_blank, expected_bytes, 1);
  for (const std::int64_t distance : {files.by_starts, files.by_names}) {
    if (!files.was_cut || distance < files.least_bytes) continue;
    if (expected_bytes >= files.least_bytes && distance % expected_bytes == 0) {
      return expected_bytes;
    }
    if (files.starts.size() > 1 && distance <= INT32_MAX) return distance;
  }
  return looks_whole ? chain.file_bytes()
                     : io::likeliest_file_bytes(files.by_size, chain.file_bytes(), 1);
}

}  // namespace mqstore
