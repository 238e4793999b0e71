#include <array>

#include "libstore/index/index_audit.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as an index file with 4 slots and 16 entries.
void test_one(std::string_view input) {
  constexpr IndexGeometry kGeometry{4, 16};
  std::string bytes(input);
  bytes.resize(kGeometry.file_bytes());
  put_file("index/20240101000000000", bytes);
  const Store store(store_root(), {});
  const KeyIndex index(store);
  const IndexFile& file = index.files().front();

  std::vector<IndexEntry> entries;
  for (std::int32_t n = 1; n < std::min(file.header.next_entry, kGeometry.entries); ++n) {
    entries.push_back(IndexEntry::decode(&bytes[kGeometry.entry_at(n)]));
  }
  IndexAudit audit(index);
  for (const IndexEntry& entry : entries)
    (void)audit.check(entry.log_offset, std::array{entry.hash});
  audit.finish({INT64_MAX});

  for (const IndexEntry& entry : entries) {
    bool is_found = false;
    const bool is_sound =
        IndexFileReader(file, kGeometry)
            .follow_chain(entry.hash, [&](std::int32_t /*number*/, const IndexEntry& met) {
              is_found = is_found || (met.hash == entry.hash && met.log_offset == entry.log_offset);
              return true;
            });
    require(audit.flaw() || (is_sound && is_found), "an index without flaws finds all its entries");
  }
}

}  // namespace mqstore::fuzz
