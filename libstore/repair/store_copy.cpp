#include "libstore/repair/store_copy.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/record.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/mapped_file.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/rescue_reader.hpp"
#include "libstore/journal/store_parts.hpp"
#include "libstore/layout/conf_review.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/whole_records.hpp"

namespace mqstore {
namespace {

using io::RescueReader;

/// The size of a read in each pass. Each pass goes through all files before the next begins, and
/// tries only what is still missing.
constexpr std::array<std::int64_t, 6> kPassBytes{
    RescueReader::kLargestRead, 32 * kKiB, kPageBytes, kSectorBytes, kSectorBytes, kSectorBytes};
/// After failures in a row, the first pass leaves ever more to the later ones, up to this much.
constexpr std::int64_t kLongestSkip = 16 * kMiB;
constexpr std::int64_t kMostUnsavedBytes = 256 * kMiB;
constexpr std::chrono::seconds kLongestUnsaved{5};

bool is_directory_item(const CopyItem& item) {
  return item.kind == CopyItem::Kind::directory || item.kind == CopyItem::Kind::unlisted_directory;
}

bool is_incomplete(const CopyItem& item) {
  return !item.missing.empty() || item.kind == CopyItem::Kind::unlisted_directory ||
         item.kind == CopyItem::Kind::unexamined;
}

bool has_nothing_yet(const CopyItem& item) {
  return item.size == 0 || (item.missing.size() == 1 && item.missing.front().begin == 0 &&
                            item.missing.front().end == item.size);
}

bool is_same_original(const CopyItem& a, const CopyItem& b) {
  if (is_directory_item(a) || is_directory_item(b)) {
    return is_directory_item(a) == is_directory_item(b);
  }
  return a.size == b.size && a.attributes.modified_ns == b.attributes.modified_ns;
}

/// Whether repair notices zeros in this file, and repairs them or says what they cost.
bool repair_checks(std::string_view name) {
  const std::string_view top = take_until(name, '/');
  if (top == "config") {
    return name.ends_with(".json") || name.ends_with(".bak") || name == "timercheck" ||
           name == "timermetrics" || name == "transactionMetrics" || name.ends_with(".sst") ||
           name.ends_with("/CURRENT");
  }
  return top == "consumequeue" || top == "batchconsumequeue" || top == "consumequeue_ext" ||
         top == "consumequeue_rocksdb" || top == "index" || top == "timerlog" ||
         top.starts_with("timerwheel") || top == "checkpoint" || top == "abort";
}

void set_writable_attributes(const Path& path, const CopyItem& item) {
  using std::filesystem::perms;
  io::Attributes attributes = item.attributes;
  attributes.mode |=
      static_cast<std::int64_t>(is_directory_item(item) ? perms::owner_all : perms::owner_write);
  io::set_attributes(path, attributes);
}

/// Zeros at either end stay holes. Returns how many bytes were written.
std::int64_t write_sparsely(io::File& file, std::int64_t position, std::string_view bytes) {
  if (all_zero(bytes)) return 0;
  const std::size_t first = bytes.find_first_not_of('\0');
  bytes = bytes.substr(first, bytes.find_last_not_of('\0') + 1 - first);
  file.write_at(position + static_cast<std::int64_t>(first), bytes);
  return std::ssize(bytes);
}

/// No CRC need cover a record's topic and properties, so with zeros there it could pass for intact.
/// Such a record gets a wrong body CRC. Zeros anywhere else either break it, or are right.
void invalidate_records_with_gaps(const Path& segment, std::span<const io::Extent> gaps) {
  const io::MappedFile mapped(io::File::open(segment));
  const std::string_view bytes = mapped.bytes();
  io::File file = io::File::open_for_writing(segment);
  const auto has_gap = [&](std::string_view part) {
    const std::int64_t begin = part.data() - bytes.data();
    const auto gap = std::partition_point(gaps.begin(), gaps.end(),
                                          [&](io::Extent one) { return one.end <= begin; });
    return !part.empty() && gap != gaps.end() && gap->begin < begin + std::ssize(part);
  };
  for_each_whole_record(
      mapped, {0, std::ssize(bytes)}, [&](std::int64_t at, const RecordView& record) {
        if (!has_gap(record.topic()) && !has_gap(record.properties())) return true;
        std::array<char, sizeof(std::int32_t)> crc{};
        store_be<std::int32_t>(crc.data(), record.body_crc() ^ INT32_MAX);
        file.write_at(at + std::int64_t{record_layout::kBodyCrcAt}, {crc.data(), crc.size()});
        return true;
      });
  mapped.confirm({0, std::ssize(bytes)});
}

}  // namespace

StoreCopy::StoreCopy(const Store& store, Path output)
    : store_(store),
      output_(std::move(output)),
      sources_(store),
      unfinished_(store, output_),
      map_{.items = sources_.items()} {
  if (const auto text = unfinished_.read_mark()) resume(*text);
  save();
}

void StoreCopy::resume(std::string_view map_text) {
  const auto refuse = [this](ErrorKind kind, std::string_view why) {
    fail(kind, "the unfinished copy in {} cannot be resumed: {}. Copy into another directory",
         output_.native(), why);
  };
  try {
    map_ = parse_copy_map(map_text);
  } catch (const Error& error) {
    refuse(error.kind(), error.what());
  }
  const auto refuse_change = [&](const std::string& name) {
    refuse(ErrorKind::bad_input, fmt::format("it belongs to another store, or {} has changed since",
                                             printable(sources_.original_of(name).native())));
  };
  const CopyItems& now = sources_.items();
  for (const auto& [name, item] : map_.items) {
    if (!now.contains(name) && !is_hidden(now, name)) refuse_change(name);
  }
  CopyItems revealed;
  for (const auto& [name, item] : now) {
    const auto earlier = map_.items.find(name);
    if (is_hidden(map_.items, name)) {
      revealed[name] = item;
    } else if (earlier == map_.items.end()) {
      refuse_change(name);
    } else if (item.kind != CopyItem::Kind::unexamined) {
      if (!is_same_original(item, earlier->second)) refuse_change(name);
      // A broker that failed to start on the copy may have written its tables there.
      const bool starts_again = name.starts_with("config/") && !earlier->second.missing.empty();
      if (starts_again || item.kind == CopyItem::Kind::directory) revealed[name] = item;
    }
  }
  if (map_.stage != CopyMap::Stage::reading) return;
  for (auto& [name, item] : revealed) map_.items[name] = std::move(item);
}

void StoreCopy::save() {
  unsynced_.sync();
  unfinished_.write_mark(print_copy_map(map_));
  unsaved_bytes_ = 0;
  saved_at_ = Clock::now();
}

Path StoreCopy::copy_of(const std::string& name) const { return path_below(output_, name); }

void StoreCopy::copy() {
  using Stage = CopyMap::Stage;
  if (map_.stage == Stage::reading) {
    make_directories();
    read_in_passes();
    map_.stage = Stage::marking_damage;
    save();
  }
  if (map_.stage == Stage::marking_damage) {
    mark_damage();
    const Path conf = output_ / "mqstore" / "broker.conf";
    if (!store_.options().broker_conf.empty() || io::is_present(conf)) {
      io::make_directory(conf.parent_path());
      unsynced_.add_directory(output_);
      io::replace_file(conf, print_settings(output_, sources_.settings_for(output_)),
                       Path(conf) += ".tmp");
    }
    map_.stage = Stage::repairing;
    save();
  }
}

void StoreCopy::make_directories() {
  set_writable_attributes(output_,
                          {CopyItem::Kind::directory, 0, io::attributes_of(store_.root())});
  for (const auto& [name, item] : map_.items) {
    if (!is_directory_item(item)) continue;
    const Path directory = copy_of(name);
    io::make_directory(directory);
    set_writable_attributes(directory, item);
    unsynced_.add_directory(directory.parent_path());
  }
}

void StoreCopy::read_in_passes() {
  // The disk may die at any read, so what cannot be made again comes first.
  const auto rank = [this](const CopyItems::value_type* file) {
    return file->first.starts_with("config/") ? 0 : sources_.is_in_log(file->first) ? 1 : 2;
  };
  std::vector<CopyItems::value_type*> files;
  for (auto& one : map_.items) {
    const CopyItem& item = one.second;
    if (item.kind != CopyItem::Kind::file) continue;
    files.push_back(&one);
    total_bytes_ += item.size;
    done_bytes_ += item.pass == 0 ? item.position : item.size;
  }
  std::stable_sort(files.begin(), files.end(),
                   [&](const auto* a, const auto* b) { return rank(a) < rank(b); });
  const auto lacks_bytes = [](const auto* file) { return !file->second.missing.empty(); };

  for (std::int64_t pass = 0; pass < std::ssize(kPassBytes); ++pass) {
    for (auto* file : files) {
      if (file->second.pass == pass && (pass == 0 || lacks_bytes(file))) {
        read_pass(file->first, file->second);
      }
    }
    if (std::none_of(files.begin(), files.end(), lacks_bytes)) return;
    const bool answers = disk_still_answers();
    for (auto* file : files) {
      if (!answers && lacks_bytes(file)) file->second.pass = 0;
    }
    save();
    if (answers) continue;
    fail(ErrorKind::io,
         "I/O error: the disk of {} can no longer be read at all. Attach or mount it again, and "
         "run the same command: it continues the copy in {}",
         store_.root().native(), output_.native());
  }
}

void StoreCopy::read_pass(const std::string& name, CopyItem& item) {
  const bool is_first = item.pass == 0;
  const std::int64_t block_bytes = kPassBytes.at(item.pass);
  RescueReader original(sources_.original_of(name),
                        is_first ? RescueReader::Cache::use : RescueReader::Cache::bypass);
  io::File copied = io::File::open_for_writing(copy_of(name));
  if (is_first && has_nothing_yet(item)) {
    if (copied.size() > 0) copied.resize(0);
    copied.resize(item.size);
    unsynced_.add_file(copied.path());
    unsynced_.add_directory(copied.path().parent_path());
  }

  std::int64_t skip = block_bytes;
  for (const io::Extent extent : std::vector(item.missing)) {
    for (std::int64_t at = std::max(extent.begin, item.position);
         original.is_open() && at < extent.end; at = item.position) {
      const std::int64_t data = original.next_data(at), hole_end = data - data % block_bytes;
      const bool is_hole = hole_end > at;
      std::int64_t end =
          std::min(is_hole ? hole_end : at - at % block_bytes + block_bytes, extent.end);
      std::int64_t written = 0;
      if (const auto bytes = is_hole ? std::string_view() : original.read({at, end})) {
        written = write_sparsely(copied, at, *bytes);
        if (written > 0) unsynced_.add_file(copied.path(), written);
        io::remove_extent(item.missing, {at, end});
        skip = block_bytes;
      } else if (is_first) {
        end = std::min(at + skip, extent.end);
        skip = std::min(2 * skip, kLongestSkip);
      }
      item.position = end;
      note_progress(written, is_first ? end - at : 0);
    }
  }
  ++item.pass;
  item.position = 0;
}

void StoreCopy::note_progress(std::int64_t bytes_written, std::int64_t bytes_passed) {
  unsaved_bytes_ += bytes_written;
  done_bytes_ += bytes_passed;
  if (unsaved_bytes_ >= kMostUnsavedBytes || Clock::now() - saved_at_ >= kLongestUnsaved) save();
  unsynced_.sync_ahead();
  store_.report_progress(done_bytes_, total_bytes_);
}

/// A disk that has dropped off its bus fails every read, which says nothing about its sectors. So
/// this tries again some bytes that were read before.
bool StoreCopy::disk_still_answers() const {
  constexpr int kMostProbes = 16;
  int probes = 0;
  for (const auto& [name, item] : map_.items) {
    if (item.kind != CopyItem::Kind::file || item.size == 0) continue;
    const bool starts_bad = !item.missing.empty() && item.missing.front().begin == 0;
    const std::int64_t at = starts_bad ? item.missing.front().end : 0;
    if (at == item.size) continue;
    RescueReader original(sources_.original_of(name), RescueReader::Cache::bypass);
    if (original.next_data(at) != at) continue;  // A hole is read without the disk.
    if (original.read({at, std::min(at + kSectorBytes, item.size)})) return true;
    if (++probes == kMostProbes) break;
  }
  return false;
}

void StoreCopy::mark_damage() {
  // Nothing checks these files. Without them, repair puts plain tags codes into the queues.
  const auto is_ext = [](std::string_view name) {
    return take_until(name, '/') == "consumequeue_ext";
  };
  const bool drops_ext = std::any_of(map_.items.begin(), map_.items.end(), [&](const auto& one) {
    return is_ext(one.first) && is_incomplete(one.second);
  });
  if (drops_ext) {
    io::remove_path(output_ / "consumequeue_ext");
    unsynced_.add_directory(output_);
  }
  for (const auto& [name, item] : map_.items) {
    if (is_directory_item(item) || (drops_ext && is_ext(name))) continue;
    const Path path = copy_of(name);
    if (item.kind == CopyItem::Kind::file) {
      if (!item.missing.empty() && sources_.is_in_log(name)) {
        invalidate_records_with_gaps(path, item.missing);
        unsynced_.add_file(path);
      }
      set_writable_attributes(path, item);
    } else if (sources_.is_in_log(name) && start_in_name(path.filename().native())) {
      // Without a file, the first segment would seem to have expired.
      std::ignore = io::File::open_for_writing(path);
      unsynced_.add_directory(path.parent_path());
    }
  }
}

void StoreCopy::add_unreadable(RepairReport& report) const {
  std::vector<RepairAction> actions;
  for (const auto& [name, item] : map_.items) {
    if (!is_incomplete(item)) continue;
    const std::string what =
        fmt::format("the disk fails to read {} ({})",
                    printable(sources_.original_of(name).native()), io::describe(item.missing));
    actions.push_back({"skip-unreadable", output_ / name, what + ", which counts as damage"});
    if (sources_.is_in_log(name) || repair_checks(name)) continue;
    report.unmended.push_back(
        {Severity::error, "read-error", output_ / name,
         item.missing.empty() ? std::nullopt : std::optional(item.missing.front().begin),
         what + ", and repair cannot make that again",
         "take it from a backup or a replica, or delete it if the broker can do without it"});
  }
  report.actions.insert(report.actions.begin(), actions.begin(), actions.end());
}

void StoreCopy::save_true_sizes() const {
  if (store_.options().broker_conf.empty()) return;
  const Store copied(output_, {}, Store::Access::finish_copy);
  const FileSizes sizes = sample_file_sizes(copied);
  Settings settings = sources_.settings_for(output_);
  bool was_wrong = false;
  const auto correct = [&](std::optional<std::int64_t>& bytes, const SizeKey& key,
                           const std::set<std::int64_t>& found) {
    if (found.size() != 1 || *found.begin() == bytes.value_or(key.default_bytes)) return;
    bytes = *found.begin();
    was_wrong = true;
  };
  correct(settings.segment_bytes, kSegmentSizeKey, sizes.segments);
  correct(settings.queue_file_bytes, kQueueSizeKey, sizes.queues);
  correct(settings.batch_queue_file_bytes, kBatchQueueSizeKey, sizes.batch_queues);
  if (!was_wrong) return;
  const Path conf = copied.settings_path();
  io::replace_file(conf, print_settings(output_, settings), Path(conf) += ".tmp");
}

}  // namespace mqstore
