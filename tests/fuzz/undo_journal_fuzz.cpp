#include <fmt/core.h>

#include "formats/hashes.hpp"
#include "libstore/journal/manifest.hpp"
#include "libstore/journal/store_parts.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as the manifest of a repair: as it is, and under a CRC that agrees.
void test_one(std::string_view input) {
  accepts([&] { (void)parse_manifest(input); });
  Manifest manifest;
  const std::string sealed = fmt::format("mqstore-repair\t2\t{}\n{}", masked_crc32(input), input);
  if (!accepts([&] { manifest = parse_manifest(sealed); })) return;

  const std::string printed = print_manifest(manifest);
  require(print_manifest(parse_manifest(printed)) == printed, "a manifest survives printing");
  const Store store(store_root(), {});
  const StoreParts parts(store);
  for (const Change& change : manifest.changes) {
    accepts([&] {
      const Path reached = Path(parts.path_of(change.name).c_str()).lexically_normal();
      require(reached.native().starts_with(store.root().native() + '/'),
              "no name leads out of the store");
    });
  }
}

}  // namespace mqstore::fuzz
