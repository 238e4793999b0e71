#include "libstore/index/key_index.hpp"

#include <array>
#include <map>

#include "formats/failure.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"

namespace mqstore {
namespace {

/// RocketMQ's default has four entries for each slot, and operators tend to keep that ratio.
constexpr std::int64_t kEntriesPerSlot = 4;
constexpr std::int64_t kBytesPerSlot =
    IndexGeometry::kSlotBytes + kEntriesPerSlot * IndexEntry::kBytes;

std::optional<IndexGeometry> geometry_for_size(std::int64_t size, IndexGeometry configured) {
  if (size == configured.file_bytes()) return configured;
  const std::int64_t rest = size - IndexHeader::kBytes;
  if (rest <= 0 || size > INT32_MAX || rest % kBytesPerSlot != 0) return std::nullopt;
  const auto slots = static_cast<std::int32_t>(rest / kBytesPerSlot);
  return IndexGeometry{slots, static_cast<std::int32_t>(slots * kEntriesPerSlot)};
}

std::optional<IndexGeometry> find_geometry(const std::vector<IndexFile>& files,
                                           const Settings& settings) {
  const IndexGeometry configured{settings.index_slots.value_or(IndexGeometry().slots),
                                 settings.index_entries.value_or(IndexGeometry().entries)};
  std::map<std::int64_t, int> sizes;
  for (const IndexFile& file : files) {
    if (file.size > 0) ++sizes[file.size];
  }
  // If the conf says what the files should be, files that fit no shape are damaged, not unknown.
  const bool is_configured = settings.index_slots || settings.index_entries;
  std::optional<IndexGeometry> best;
  if (sizes.empty() || is_configured) best = configured;
  int most = 0;
  for (const auto& [size, count] : sizes) {
    if (const auto geometry = geometry_for_size(size, configured); geometry && count >= most) {
      best = geometry;
      most = count;
    }
  }
  return best;
}

}  // namespace

KeyIndex::KeyIndex(const Store& store) {
  const Path directory = store.index_directory();
  for (const auto& entry : io::list_directory(directory, store.read_errors())) {
    if (entry.is_directory || entry.name.find_first_not_of("0123456789") != std::string::npos) {
      continue;
    }
    if (const auto file = io::File::open_if_present(directory / entry.name, store.read_errors())) {
      std::array<char, IndexHeader::kBytes> header{};
      file->read_at(0, header);
      files_.push_back(
          {file->path(), entry.size, IndexHeader::decode(header.data()), store.read_errors()});
    }
  }
  geometry_ = find_geometry(files_, store.settings());
}

IndexGeometry KeyIndex::require_geometry() const {
  if (geometry_) return *geometry_;
  fail(
      ErrorKind::unsupported,
      "the size of {} does not tell how many slots it has. Pass the broker's conf (maxHashSlotNum, "
      "maxIndexNum) with -c, or run rebuild-index with --index-slots and --index-entries",
      files_.back().path.native());
}

Timestamp KeyIndex::end_time() const {
  Timestamp latest = 0;
  for (const IndexFile& file : files_) latest = std::max(latest, file.header.end_time);
  return latest;
}

IndexFileReader::IndexFileReader(const IndexFile& listed, IndexGeometry geometry)
    : file_(io::File::open(listed.path)), errors_(listed.errors), geometry_(geometry) {}

/// Zeros in place of an unreadable page could hide keys, so the failure is noted and also thrown.
void IndexFileReader::read(std::int64_t position, std::span<char> out) const {
  if (file_.try_read_at(position, out) >= 0) return;
  io::note_or_fail(errors_, "read", file_.path(), {position, position + std::ssize(out)});
  fail(ErrorKind::io, "cannot read byte {} of {}", position, file_.path().native());
}

std::int32_t IndexFileReader::slot(std::int32_t slot) const {
  std::array<char, IndexGeometry::kSlotBytes> bytes{};
  read(IndexGeometry::slot_at(slot), bytes);
  return load_be<std::int32_t>(bytes.data());
}

IndexEntry IndexFileReader::entry(std::int64_t number) const {
  std::array<char, IndexEntry::kBytes> bytes{};
  read(geometry_.entry_at(number), bytes);
  return IndexEntry::decode(bytes.data());
}

bool IndexFileReader::is_in_zeroed_sector(std::int32_t slot) const {
  std::array<char, kSectorBytes> sector{};
  read(IndexGeometry::slot_at(slot) / std::ssize(sector) * std::ssize(sector), sector);
  return all_zero({sector.data(), sector.size()});
}

std::int64_t IndexFileReader::count_used_slots() const {
  constexpr std::int64_t kSlotsPerRead = 32768;
  std::vector<std::int32_t> slots;
  std::int64_t used = geometry_.slots;
  for (std::int64_t first = 0; first < geometry_.slots; first += kSlotsPerRead) {
    slots.resize(std::min(kSlotsPerRead, geometry_.slots - first));
    read(IndexGeometry::slot_at(first),
         {reinterpret_cast<char*>(slots.data()), slots.size() * sizeof(std::int32_t)});
    used -= std::count(slots.begin(), slots.end(), 0);
  }
  return used;
}

bool IndexFileReader::follow_chain(
    std::int32_t hash, const std::function<bool(std::int32_t, const IndexEntry&)>& visit) const {
  // A live broker is ahead of the header that we listed, so only the file bounds the first number.
  std::int32_t bound = geometry_.entries;
  for (std::int32_t number = slot(geometry_.slot_of(hash)); number != 0;) {
    if (number < 0 || number >= bound) return false;
    const IndexEntry found = entry(number);
    if (geometry_.slot_of(found.hash) != geometry_.slot_of(hash) || !visit(number, found))
      return false;
    bound = number;
    number = found.previous;
  }
  return true;
}

void check_geometry(IndexGeometry geometry) {
  if (geometry.slots < 1 || geometry.entries < 2 || geometry.file_bytes() > INT32_MAX) {
    fail(ErrorKind::bad_input,
         "an index file cannot have {} slots and {} entries: it needs at least 1 and 2, and must "
         "stay under 2 GiB",
         geometry.slots, geometry.entries);
  }
}

}  // namespace mqstore
