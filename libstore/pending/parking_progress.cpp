#include "libstore/pending/parking_progress.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/committed_offsets.hpp"
#include "libstore/config/config_file.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore {
namespace {

constexpr std::string_view kTransactionGroup = "CID_RMQ_SYS_TRANS";
constexpr std::string_view kRocksDbHalfTopic = "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC";
// config/timercheck: | read time (8) | timer log position (8) | queue offset (8) | ...
constexpr std::size_t kTimerOffsetAt = 16, kTimerBytes = 24;

}  // namespace

ParkingProgress ParkingProgress::read(const Store& store) {
  ParkingProgress progress;
  if (store.is_bare_log()) return progress;

  if (io::is_present(store.queue_root(QueueKind::simple) / kRocksDbHalfTopic)) {
    store.warn("half messages whose state the broker keeps in RocksDB are left out");
  }

  const ConfigFile delays(store, "delayOffset.json");
  for_each_member(delays.document(), "offsetTable",
                  [&](const std::string& name, const auto& value) {
                    const std::int32_t level = parse_decimal<std::int32_t>(name).value_or(0);
                    if (level > 0) progress.delays[level - 1] = {as_integer(value).value_or(0)};
                  });
  progress.delays_are_exact =
      delays.source() == ConfigFile::Source::file && !has_abort_marker(store);

  if (const auto file = io::File::open_if_present(store.config_path("timercheck"))) {
    std::array<char, kTimerBytes> bytes{};
    file->read_at(0, bytes);
    progress.timer_time = load_be<Timestamp>(bytes.data());
    progress.timer_offset = {load_be<std::int64_t>(&bytes[kTimerOffsetAt])};
  }

  if (const auto offsets = offsets_if_readable(store)) {
    progress.half_offset = offsets->find(kTransactionGroup, {std::string(topic_name::kHalf), 0})
                               .value_or(QueueOffset{});
  }
  return progress;
}

}  // namespace mqstore
