#include "libstore/log/dledger_commit.hpp"

#include <array>

#include "formats/dledger.hpp"
#include "formats/java_properties.hpp"
#include "formats/queue_entry.hpp"
#include "formats/text.hpp"

namespace mqstore {

LogOffset committed_end(const Store& store) {
  const auto& directory = store.dledger_directory();
  if (!directory) return kNoLimit;
  const auto text = io::read_file(*directory / "checkpoint", kMiB, store.read_errors());
  auto checkpoint = parse_java_properties(text.value_or(""));
  const std::int64_t index = parse_decimal(checkpoint["committedIndex"]).value_or(-1);
  if (index < 0 || index > kMaxQueueOffset) return kNoLimit;

  std::array<char, dledger::kUnitBytes> unit{};
  io::FileChain({*directory / "index"}, dledger::kUnitBytes, dledger::kUnitBytes,
                store.read_errors())
      .read(index * dledger::kUnitBytes, unit);
  const LogOffset start{load_be<std::int64_t>(&unit[dledger::kUnitPositionAt])};
  const auto size = load_be<std::int32_t>(&unit[dledger::kUnitSizeAt]);
  const bool plausible = load_be<std::int32_t>(unit.data()) == dledger::kMagic && size > 0 &&
                         start.value >= 0 && start < kNoLimit - size;
  return plausible ? start + size : kNoLimit;
}

}  // namespace mqstore
