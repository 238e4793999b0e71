#include <fmt/core.h>

#include "formats/hashes.hpp"
#include "libstore/repair/copy_map.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as the progress of an unfinished copy: as it is, and under a CRC that agrees.
void test_one(std::string_view input) {
  accepts([&] { (void)parse_copy_map(input); });
  CopyMap map;
  const std::string sealed = fmt::format("mqstore-copy\t1\t{}\n{}", masked_crc32(input), input);
  if (!accepts([&] { map = parse_copy_map(sealed); })) return;

  const std::string printed = print_copy_map(map);
  require(print_copy_map(parse_copy_map(printed)) == printed, "a map survives printing");
  for (const auto& named : map.items) {
    std::int64_t end = 0;
    for (const io::Extent extent : named.second.missing) {
      require(end <= extent.begin && extent.begin < extent.end && extent.end <= named.second.size,
              "what is missing lies in order within its file");
      end = extent.end;
    }
  }
}

}  // namespace mqstore::fuzz
