#include <array>

#include "formats/bytes.hpp"
#include "formats/dledger.hpp"
#include "formats/record.hpp"
#include "libstore/io/file.hpp"
#include "libstore/log/dledger_index.hpp"
#include "mqstore/check.hpp"
#include "mqstore/dump.hpp"
#include "mqstore/writer.hpp"
#include "tests/fuzz/fuzz.hpp"

// For the decoders that only a check of a whole store reaches.
namespace mqstore::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kSegmentBytes = 4 * kKiB;

struct StoreFile {
  const char* name;
  std::int64_t least_bytes = 0;  ///< Its size in a sound store, if a decoder insists on that.
};

// The first byte of an input is a position in this list, so add to its end.
constexpr std::array<StoreFile, 15> kFiles{{
    {"plain/checkpoint", 4 * kKiB},
    {"plain/epochFileCheckpoint"},
    {"plain/consumequeue_ext/t/0/00000000000000000000", 48 * kMiB},
    {"plain/commitlog/00000000000000000000.bak"},
    {"plain/commitlog/00000000000000004096", kSegmentBytes},
    {"plain/config/topics.json"},
    {"plain/config/consumerOffset.json"},
    {"plain/config/delayOffset.json"},
    {"plain/mqstore/broker.conf"},
    {"plain/config/timercheck", 4 * kKiB},
    {"plain/timerlog/00000000000000000000", 100 * kMiB},
    {"plain/timerwheel", std::int64_t{14} * 24 * 3600 * 32},
    {"raft/dledger-n0/checkpoint"},
    {"raft/dledger-n0/currterm"},
    {"raft/dledger-n0/index/00000000000000000000", DledgerIndex::kFileBytes},
}};

void make_stores() {
  Writer writer(store_root() / "plain", {.queues = 1,
                                         .segment_bytes = kSegmentBytes,
                                         .queue_file_entries = 4,
                                         .index = {.slots = 4, .entries = 16}});
  const Receipt first = writer.append({"t", "one"}), second = writer.append({"t", "two"});
  writer.close();

  // The first of those records again, as the only entry of a DLedger log.
  const std::int64_t size = second.log_offset - first.log_offset;
  std::string entry(dledger::kHeaderBytes, '\0');
  entry += io::read_file(store_root() / "plain/commitlog/00000000000000000000", kSegmentBytes)
               .value()
               .substr(0, size);
  store_be(entry.data(), dledger::kMagic);
  store_be(&entry[dledger::kSizeAt], static_cast<std::int32_t>(entry.size()));
  store_be(&entry[dledger::kLengthAt], static_cast<std::int32_t>(size));
  store_be(&entry[dledger::kHeaderBytes + record_layout::kLogOffsetAt], dledger::kHeaderBytes);
  entry.resize(kSegmentBytes);
  put_file("raft/dledger-n0/data/00000000000000000000", entry);
}

}  // namespace

/// The input as one file of a small store, which is then verified, planned for and read.
void test_one(std::string_view input) {
  if (!fs::exists(store_root() / "plain")) make_stores();
  const StoreFile& file = kFiles.at(take_choice(input) % kFiles.size());
  const fs::path path = store_root() / file.name,
                 store = store_root() / *fs::path(file.name).begin();
  const auto original = io::read_file(path, kMiB);
  put_file(file.name, input);
  if (std::ssize(input) < file.least_bytes) fs::resize_file(path, file.least_bytes);

  const StoreOptions one_job{.jobs = 1};
  accepts([&] {
    require(verify(store, {}, one_job).messages > 0 || path.extension() == ".conf" ||
                path.parent_path().filename() == "commitlog",
            "no other file hides the log");
  });
  accepts([&] { (void)preflight(store, {}, one_job); });
  accepts([&] { (void)plan_repair(store, {}, one_job); });
  accepts([&] { (void)dump_messages(store, {}, {}, one_job); });

  fs::remove(path);
  if (original) put_file(file.name, *original);
  for (fs::path above = path.parent_path(); fs::is_empty(above); above = above.parent_path()) {
    fs::remove(above);
  }
}

}  // namespace mqstore::fuzz
