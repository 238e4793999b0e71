#include "libstore/index/index_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/invariant.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostPendingBytes = kMiB;

std::int32_t seconds_between(Timestamp begin, Timestamp stored) {
  if (begin <= 0 || stored <= begin) return 0;
  return static_cast<std::int32_t>(std::min<std::int64_t>((stored - begin) / 1000, INT32_MAX));
}

/// A broker names a file yyyyMMddHHmmssSSS by the local time of its creation and loads files in
/// name order, so ours must sort after `previous` and before any that a broker makes later. The
/// time of the first record meets both, and gives the same names on every run. With a fixed
/// time, the zone is the one furthest west, so that this holds for a broker in any zone.
std::string next_index_name(const std::string& previous, Timestamp stored,
                            std::optional<Timestamp> fixed_time) {
  constexpr Timestamp kFurthestWestMs = 12 * 3'600'000;
  constexpr const char* kFormat = "%Y%m%d%H%M%S";
  const Timestamp time =
      std::max<Timestamp>(std::min(stored, fixed_time.value_or(runtime::now())), 0);
  const std::string seconds = fixed_time ? runtime::utc_time(time - kFurthestWestMs, kFormat)
                                         : runtime::local_time(time, kFormat);
  const std::int64_t wanted = parse_decimal(seconds).value_or(0) * 1000 + time % 1000;
  const std::int64_t last = std::min(parse_decimal(previous).value_or(0), INT64_MAX - 1);
  return fmt::format("{:017}", std::max(wanted, last + 1));
}

}  // namespace

IndexBuilder::IndexBuilder(Path directory, IndexGeometry geometry, const IndexFile* newest,
                           std::optional<Timestamp> fixed_time)
    : directory_(std::move(directory)), geometry_(geometry), fixed_time_(fixed_time) {
  check_geometry(geometry);
  head_ = runtime::ZeroedMemory(geometry.entry_at(0));
  pages_.assign((geometry.entry_at(0) + kPageBytes - 1) / kPageBytes, Page::on_disk);
  if (newest == nullptr) return;
  newest_name_ = newest->path.filename();
  header_ = newest->header;
  file_ = io::File::open_for_writing(newest->path);
}

void IndexBuilder::start_file(Timestamp stored) {
  sync();
  if (io::make_directory(directory_, io::Links::follow))
    io::sync_directory(directory_.parent_path());
  newest_name_ = next_index_name(newest_name_, stored, fixed_time_);
  file_ = io::File::open_for_writing(directory_ / newest_name_);
  file_->resize(geometry_.file_bytes());
  unsynced_.add_directory(directory_);
  header_ = {header_.end_time, header_.end_time, header_.end_offset, header_.end_offset};
  head_ = runtime::ZeroedMemory(geometry_.entry_at(0));
  std::fill(pages_.begin(), pages_.end(), Page::loaded);
  unflushed_ = true;
}

io::Extent IndexBuilder::slots_in_pages(std::size_t first, std::size_t end) const {
  return {std::max(static_cast<std::int64_t>(first) * kPageBytes, IndexHeader::kBytes),
          std::min(static_cast<std::int64_t>(end) * kPageBytes, geometry_.entry_at(0))};
}

[[gnu::noinline]] void IndexBuilder::begin_changing(std::size_t page) {
  if (pages_[page] == Page::on_disk) {
    const io::Extent range = slots_in_pages(page, page + 1);
    file_.value().read_at(range.begin, {head_.data() + range.begin, head_.data() + range.end});
  }
  pages_[page] = Page::changed;
}

/// Adds at least one key, and no more than the file has room for.
void IndexBuilder::put(LogOffset record, Timestamp stored, std::span<const std::int32_t> hashes) {
  const std::int32_t seconds = seconds_between(header_.begin_time, stored);
  char* out = pending_entries_.extend(hashes.size() * IndexEntry::kBytes);
  // Copies, since a write through `char*` would make the compiler load each member again.
  const IndexGeometry geometry = geometry_;
  char* const head = head_.data();
  std::int32_t number = header_.next_entry, slots_used = header_.slots_used;
  for (const std::int32_t hash : hashes) {
    const std::size_t at = IndexGeometry::slot_at(geometry.slot_of(hash));
    if (pages_[at / kPageBytes] != Page::changed) begin_changing(at / kPageBytes);
    auto previous = load_be<std::int32_t>(head + at);
    if (previous < 0 || previous >= number) previous = 0;
    slots_used += previous == 0 ? 1 : 0;
    store_be(head + at, number++);
    IndexEntry{hash, record, seconds, previous}.encode(out);
    out += IndexEntry::kBytes;
  }
  header_.next_entry = number;
  header_.slots_used = slots_used;
  header_.end_offset = record;
  header_.end_time = stored;
  unflushed_ = true;
}

/// At the start or the end of a file.
[[gnu::noinline]] void IndexBuilder::put_one_by_one(LogOffset record, Timestamp stored,
                                                    std::span<const std::int32_t> hashes) {
  if (!file_ || header_.next_entry >= geometry_.entries) start_file(stored);
  for (const std::int32_t& hash : hashes) {
    if (header_.next_entry >= geometry_.entries) start_file(stored);
    // A file's first entry is timed against the begin time carried over from the file before.
    put(record, stored, {&hash, 1});
    if (header_.next_entry > 2) continue;
    header_.begin_offset = record;
    header_.begin_time = stored;
  }
}

[[gnu::flatten]] void IndexBuilder::add(LogOffset record, Timestamp stored,
                                        std::span<const std::int32_t> hashes) {
  if (header_.next_entry == 1 || std::ssize(hashes) >= geometry_.entries - header_.next_entry) {
    put_one_by_one(record, stored, hashes);
  } else if (!hashes.empty()) {
    put(record, stored, hashes);
  }
  if (pending_entries_.size() >= kMostPendingBytes) write_entries();
}

[[gnu::noinline]] void IndexBuilder::write_entries() {
  if (pending_entries_.empty()) return;
  assert_that(header_.next_entry <= geometry_.entries, "entries fit in their index file");
  const std::int64_t end = geometry_.entry_at(header_.next_entry);
  const std::int64_t begin = end - std::ssize(pending_entries_.view());
  file_.value().write_at(begin, pending_entries_.view());
  unsynced_.add_file(file_.value().path(), end - begin);
  unsynced_.sync_ahead();
  pending_entries_.clear();
}

void IndexBuilder::flush() {
  if (!unflushed_) return;
  write_entries();
  for (std::size_t first = 0, end = 0; first < pages_.size(); first = end + 1) {
    for (end = first; end < pages_.size() && pages_[end] == Page::changed;) {
      pages_[end++] = Page::loaded;
    }
    if (end == first) continue;
    const io::Extent range = slots_in_pages(first, end);
    file_.value().write_at(range.begin, {head_.data() + range.begin, head_.data() + range.end});
  }
  std::array<char, IndexHeader::kBytes> header{};
  header_.encode(header.data());
  file_.value().write_at(0, {header.data(), header.size()});
  unflushed_ = false;
  unsynced_.add_file(file_.value().path());
}

void IndexBuilder::sync() {
  flush();
  unsynced_.sync();
}

}  // namespace mqstore
