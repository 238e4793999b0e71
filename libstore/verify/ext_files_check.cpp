#include <fmt/core.h>

#include <array>

#include "libstore/verify/other_file_checker.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kDefaultExtFileBytes = 48 * kMiB;

bool is_empty_and_last(const Path& file, io::ReadErrors* errors) {
  const auto entries = io::list_directory(file.parent_path(), errors);
  return !entries.empty() && entries.back().name == file.filename() && entries.back().size == 0;
}

enum class ExtUnits {
  whole,
  garbled,   ///< A unit's size is not that of its bit map. A broker loads it, and a pull may fail.
  past_end,  ///< A broker steps from unit to unit by their sizes, and must stay in the file.
};

/// A unit is: its size (2 bytes), tags code (8), store time (8), bit map's size (2), bit map.
ExtUnits read_ext_units(const Path& path, io::ReadErrors* errors) {
  constexpr std::int64_t kHeadBytes = 20, kBitMapSizeAt = 18;
  const auto file = io::File::open_if_present(path, errors);
  ExtUnits units = ExtUnits::whole;
  if (!file) return units;
  const std::int64_t size = file->size();
  std::string block(64 * kKiB, '\0');
  for (std::int64_t at = 0, begin = -std::ssize(block); at + 2 <= size;) {
    if (at + kHeadBytes > begin + std::ssize(block)) file->read_at(begin = at, block);
    const auto unit_bytes = load_be<std::int16_t>(&block[at - begin]);
    if (unit_bytes <= 0) return units;
    if (unit_bytes != kHeadBytes + load_be<std::int16_t>(&block[at - begin + kBitMapSizeAt])) {
      units = ExtUnits::garbled;
    }
    at += unit_bytes;
  }
  return ExtUnits::past_end;
}

/// A broker would give that address out again, and filter old messages by the tags of new ones.
bool lacks_newest_ext_unit(const QueueEntries& queue, const Path& directory,
                           std::int64_t file_bytes, io::ReadErrors* errors) {
  const QueueEntry last = queue.entry(queue.end_slot() - 1);
  if (!last.is_written() || !last.has_ext_address()) return false;
  std::array<char, sizeof(std::int16_t)> unit_bytes{};
  io::FileChain({directory}, file_bytes, 1, errors).read(last.tags_code - INT64_MIN, unit_bytes);
  return load_be<std::int16_t>(unit_bytes.data()) <= 0;
}

class ExtFilesCheck : public OtherFileChecker {
 public:
  using OtherFileChecker::OtherFileChecker;

  void check() {
    const Path root = store_.root() / "consumequeue_ext";
    if (!is_on("enableConsumeQueueExt") || !io::is_present(root)) return;
    std::vector<const QueueVerdict*> queues;
    io::SizeWeights sizes;
    for (const QueueVerdict& queue : survey_.queues) {
      if (!queue.queue->exists || queue.kind() != QueueKind::simple) continue;
      queues.push_back(&queue);
      for (const auto& file : io::list_directory(queue_directory(root, queue.key()), errors_)) {
        if (!file.is_directory && file.size > 0) ++sizes[file.size];
      }
    }
    const auto configured = conf_.int32("mappedFileSizeConsumeQueueExt");
    const std::int64_t expected = configured.value_or(kDefaultExtFileBytes);
    const std::int64_t found = io::likeliest_file_bytes(sizes, expected, 1);
    const bool has_conf = configured || !store_.options().broker_conf.empty();
    if (has_conf && !sizes.contains(expected) && found != expected && sizes[found] > 1) {
      add_error("ext-file", root,
                fmt::format("the files have {} bytes, but the conf asks for {}", found, expected),
                fmt::format("set mappedFileSizeConsumeQueueExt={}", found));
      return stop_broker(root);
    }
    check_queues(root, queues, has_conf ? expected : found);
  }

 private:
  void check_queues(const Path& root, std::span<const QueueVerdict* const> queues,
                    std::int64_t file_bytes) {
    OtherFault fault;
    NameList names;
    Path first;
    for (const QueueVerdict* queue : queues) {
      const Path directory = queue_directory(root, queue->key());
      auto bad = unloadable_file(directory, file_bytes, errors_);
      std::optional<Path> garbled;
      for (const auto& file : io::list_directory(directory, errors_)) {
        if (bad || file.is_directory) continue;
        const ExtUnits units = read_ext_units(directory / file.name, errors_);
        if (units == ExtUnits::past_end) bad = directory / file.name;
        if (units == ExtUnits::garbled) garbled = directory / file.name;
      }
      if (bad && (fault.obstacle.empty() || fault.is_empty_last_file)) {
        fault.obstacle = "it cannot load " + name_of(*bad);
        fault.is_empty_last_file = is_empty_and_last(*bad, errors_);
      }
      if (!bad) bad = garbled;
      if (!bad && lacks_newest_ext_unit(queue->stored(), directory, file_bytes, errors_))
        bad = directory;
      if (!bad) continue;
      if (first.empty()) first = *bad;
      names.add(name_of(*bad));
      fault.remove_paths.push_back(directory);
      if (!queue->disorder && !queue->is_deleted) fault.without_ext.push_back(queue);
    }
    if (first.empty()) return;
    fault.finding = {Severity::error, "ext-file", first, std::nullopt,
                     fmt::format("ext files are missing, or are not {} bytes of whole units: {}",
                                 file_bytes, names.text())};
    faults_.push_back(std::move(fault));
  }
};

}  // namespace

void check_ext_files(const Reconciliation& reconciled, std::vector<OtherFault>& faults) {
  ExtFilesCheck(reconciled, faults).check();
}

}  // namespace mqstore
