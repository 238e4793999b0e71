// An index file has no checksum, so each look-up checks what it relies on. If a check fails, the
// part of the log that the file covers is scanned.
//
// Damage                      Check                                        When
// header, size, missing file  the file's ends agree with entries and log   always
// wrong slot, link or hash    a chain stays in its slot, and in order      always
// wrong log offset            the record there has a key with that hash    always
// a sector of slots zeroed    the header counts no more slots in use       always
// one slot zeroed             the same                                     thorough, or in budget
// link zeroed, slot stale     the chains hold all entries of the key       in budget
// indexing was switched off   the widest gaps hold no key                  thorough, or in budget
#include "libstore/search/index_locator.hpp"

#include <algorithm>
#include <bit>
#include <bitset>
#include <map>
#include <utility>

#include "formats/dispatch_facts.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/log/record_reader.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

/// The budget of a search for reading all entries of files.
constexpr std::int64_t kQuickEntryBytes = 8 * kMiB, kThoroughEntryBytes = 64 * kMiB;
/// Scanning this much of the log costs as much as following one entry to its record.
constexpr std::int64_t kScanBytesPerEntry = 16 * kKiB, kShortChain = 1024;
/// Of one file. Each hit takes memory.
constexpr std::int64_t kMostEntriesFollowed = 1'000'000;
/// A key with so many entries may be in the first bytes of the log, where a scan finds it sooner.
constexpr std::int64_t kEntriesOfHotKey = 64, kHotKeyScanBytes = 256 * kKiB;

bool ends_agree(const IndexFile& file, IndexGeometry geometry) {
  const IndexHeader& header = file.header;
  if (file.size != geometry.file_bytes() || header.next_entry < 2 ||
      header.next_entry > geometry.entries)
    return false;
  const IndexFileReader reader(file, geometry);
  const IndexEntry last = reader.entry(header.next_entry - 1);
  // A live broker counts an entry before it moves the header's end.
  return reader.entry(1).log_offset == header.begin_offset && header.begin_offset.value >= 0 &&
         header.begin_offset <= header.end_offset && last.log_offset >= header.end_offset &&
         reader.slot(geometry.slot_of(last.hash)) >= header.next_entry - 1;
}

/// Whether two hashes differ in no more than eight bits that follow each other.
bool is_near(std::int32_t a, std::int32_t b) {
  const auto difference = static_cast<std::uint32_t>(a ^ b);
  return std::uint64_t{difference} >> std::countr_zero(difference) <= 0xFF;
}

/// The search for some hashes in one index file.
class FileLookUp {
 public:
  FileLookUp(const CommitLog& log, const IndexFile& file, IndexGeometry geometry,
             std::span<const std::int32_t> hashes)
      : steps_left_(std::min(
            kShortChain + (file.header.end_offset - file.header.begin_offset) / kScanBytesPerEntry,
            kMostEntriesFollowed)),
        records_(log),
        reader_(file, geometry),
        header_(file.header),
        geometry_(geometry),
        hashes_(hashes) {}

  [[nodiscard]] bool has_hot_key() const {
    std::int64_t steps = 0, hits = 0;
    for (const std::int32_t hash : hashes_) {
      reader_.follow_chain(hash, [&](std::int32_t /*number*/, const IndexEntry& entry) {
        hits += entry.hash == hash ? 1 : 0;
        return ++steps < 2 * kEntriesOfHotKey;
      });
      if (steps >= 2 * kEntriesOfHotKey) break;
    }
    return hits >= kEntriesOfHotKey;
  }

  /// The log offsets of the hits, ascending. Nothing if the file may hide one, or if a scan costs
  /// less. Takes the bytes of the entries from `budget_bytes` if it reads them all.
  std::optional<std::vector<LogOffset>> run(Check check, std::int64_t& budget_bytes) {
    bool doubts_slots = false;
    for (const std::int32_t hash : hashes_) {
      if (!follow_chain(hash)) return std::nullopt;
      const std::int32_t slot = geometry_.slot_of(hash);
      doubts_slots = doubts_slots || (check == Check::thorough ? reader_.slot(slot) == 0
                                                               : reader_.is_in_zeroed_sector(slot));
    }
    const std::int64_t entry_bytes = header_.next_entry * IndexEntry::kBytes;
    const bool fits_budget = entry_bytes <= budget_bytes;
    if (fits_budget) budget_bytes -= entry_bytes;
    // Before 4.7.1 the header counts entries as slots, so too few slots prove no damage.
    const bool reads_entries =
        fits_budget || (doubts_slots && (entry_bytes < geometry_.entry_at(0) ||
                                         reader_.count_used_slots() < header_.slots_used));
    if (reads_entries && !chains_hold_all_entries()) return std::nullopt;
    if ((fits_budget || check == Check::thorough) && has_unindexed_gap()) return std::nullopt;

    std::vector<LogOffset> offsets;
    for (const auto& [hit, entries] : hits_) {
      const auto [offset, hash] = hit;
      if (offset < records_.log().start()) continue;
      if (count_keys(offset, hash) < entries) return std::nullopt;
      if (offsets.empty() || offsets.back() != offset) offsets.push_back(offset);
    }
    return offsets;
  }

 private:
  bool follow_chain(std::int32_t hash) {
    return reader_.follow_chain(hash, [&](std::int32_t number, const IndexEntry& entry) {
      if (number >= header_.next_entry) return true;  // Added by a live broker since the listing.
      // With a number of slots that is a power of two, a damaged hash can keep its slot.
      if (is_near(entry.hash, hash)) ++hits_[{entry.log_offset, entry.hash}];
      exact_hits_ += entry.hash == hash ? 1 : 0;
      // Zeros that start at this entry's link go on into the next entry.
      return --steps_left_ >= 0 && entry.hash != 0 &&
             reader_.entry(number - 1).log_offset <= entry.log_offset &&
             (number + 1 == header_.next_entry ||
              entry.log_offset <= reader_.entry(number + 1).log_offset);
    });
  }

  /// How many keys with this hash the record at `offset` has.
  int count_keys(LogOffset offset, std::int32_t hash) {
    RecordView record;
    if (record.parse(records_.bytes_from(offset)) != Defect::none || record.log_offset() != offset)
      return 0;
    const std::int32_t seed = index_seed(record.topic());
    int count = 0;
    for_each_key(DispatchProperties(record.properties()),
                 [&](std::string_view key) { count += index_hash(seed, key) == hash ? 1 : 0; });
    return count;
  }

  [[nodiscard]] bool chains_hold_all_entries() const {
    std::bitset<65536> low_bits;
    for (const std::int32_t hash : hashes_) low_bits[hash & 0xFFFF] = true;
    std::int64_t found = 0;
    LogOffset reached;
    const bool is_ordered =
        reader_.for_each_entry(1, header_.next_entry, [&](const IndexEntry& entry) {
          if (low_bits[entry.hash & 0xFFFF])
            found += std::binary_search(hashes_.begin(), hashes_.end(), entry.hash) ? 1 : 0;
          return std::exchange(reached, entry.log_offset) <= entry.log_offset;
        });
    return is_ordered && found == exact_hits_;
  }

  // In each part of the file, halving leads to two neighbours that lie far apart in the log.
  [[nodiscard]] bool has_unindexed_gap() const {
    constexpr std::int64_t kParts = 4;
    const auto offset = [this](std::int64_t number) {
      return std::clamp(reader_.entry(number).log_offset, header_.begin_offset, header_.end_offset);
    };
    for (std::int64_t part = 0, steps = header_.next_entry - 2; part < kParts; ++part) {
      std::int64_t low = 1 + steps * part / kParts, high = 1 + steps * (part + 1) / kParts;
      LogRange gap{offset(low), offset(high)};
      while (high - low > 1) {
        const std::int64_t middle = (low + high) / 2;
        const LogOffset at = offset(middle);
        const bool is_below = (at - gap.from) / (middle - low) > (gap.until - at) / (high - middle);
        (is_below ? high : low) = middle;
        (is_below ? gap.until : gap.from) = at;
      }
      if (starts_with_keys(gap)) return true;
    }
    return false;
  }

  /// Whether one of the first few records after the one at `gap.from` should have been indexed.
  [[nodiscard]] bool starts_with_keys(LogRange gap) const {
    Scanner scanner(records_.log(), gap.from, frame_start(records_.log(), gap.until));
    bool found = false;
    for (int left = 16; left > 0 && scanner.next() == Scanner::Step::record; --left) {
      const RecordView& record = scanner.record();
      if (record.log_offset() == gap.from || record.is_rollback()) continue;
      for_each_key(DispatchProperties(record.properties()),
                   [&](std::string_view /*key*/) { found = true; });
    }
    return found;
  }

  std::int64_t steps_left_;  ///< For all chains together.
  RecordReader records_;
  const IndexFileReader reader_;
  const IndexHeader header_;
  const IndexGeometry geometry_;
  const std::span<const std::int32_t> hashes_;              ///< Ascending, without repeats.
  std::map<std::pair<LogOffset, std::int32_t>, int> hits_;  ///< Entries, by offset and hash.
  std::int64_t exact_hits_ = 0;
};

class IndexLocator final : public Locator {
 public:
  IndexLocator(const CommitLog& log, const std::vector<std::string>& topics, const NameSet& keys,
               Check check)
      : log_(log),
        index_(log),
        check_(check),
        budget_bytes_(check == Check::quick ? kQuickEntryBytes : kThoroughEntryBytes) {
    for (const std::string& topic : topics) {
      for (const std::string& key : keys) hashes_.push_back(index_hash(index_seed(topic), key));
    }
    std::sort(hashes_.begin(), hashes_.end());
    hashes_.erase(std::unique(hashes_.begin(), hashes_.end()), hashes_.end());
  }

  // A record's keys may straddle two files, so the first and last record of each are scanned along
  // with the gap between them.
  LogOffset visit(LogRange range, RecordVisitor& visitor) override {
    LogOffset position = std::max(range.from, log_.start());
    for (const IndexFile& file : index_.files) {
      const LogOffset end = std::min(frame_start(log_, file.header.end_offset), range.until);
      if (!visitor.wants_more() || file.header.begin_offset >= range.until) break;
      if (end <= position) continue;
      if (visitor.has_limit() && has_hot_key(file)) {
        position = visitor.scan({position, std::min(position + kHotKeyScanBytes, end)});
        if (!visitor.wants_more()) break;
      }
      const std::optional<std::vector<LogOffset>>& hits = hits_in(file);
      if (!hits) continue;
      position = visitor.scan({position, std::min(file.header.begin_offset + 1, end)});
      const auto first = std::lower_bound(hits->begin(), hits->end(), position);
      visitor.fetch({first, std::partition_point(first, hits->end(), [&](LogOffset hit) {
                       return frame_start(log_, hit) < end;
                     })});
      position = std::max(position, end);
    }
    return visitor.scan({position, range.until});
  }

 private:
  [[nodiscard]] bool has_hot_key(const IndexFile& file) const try {
    return FileLookUp(log_, file, index_.geometry, hashes_).has_hot_key();
  } catch (const Error&) {
    return false;
  }

  const std::optional<std::vector<LogOffset>>& hits_in(const IndexFile& file) {
    if (std::exchange(file_of_hits_, &file) == &file) return hits_;
    try {
      hits_ = FileLookUp(log_, file, index_.geometry, hashes_).run(check_, budget_bytes_);
    } catch (const Error&) {
      hits_.reset();  // The file has expired, or cannot be read.
    }
    return hits_;
  }

  const CommitLog& log_;
  const UsableIndex index_;
  const Check check_;
  std::int64_t budget_bytes_;
  std::vector<std::int32_t> hashes_;
  const IndexFile* file_of_hits_ = nullptr;
  std::optional<std::vector<LogOffset>> hits_;
};

}  // namespace

UsableIndex::UsableIndex(const CommitLog& log) {
  const Store& store = log.store();
  if (store.is_bare_log()) return;
  try {
    const KeyIndex index(store);
    geometry = index.require_geometry();
    const bool crashed = has_crashed(store);
    const Timestamp flushed = crashed ? read_checkpoint(store).index_time : 0;
    RecordReader records(log);
    for (const IndexFile& file : index.files()) {
      const IndexHeader& header = file.header;
      // After a crash, only some pages of the newest files may have reached the disk.
      const bool is_flushed = !crashed || header.end_time == flushed ||
                              (header.end_time < flushed && header.next_entry == geometry.entries);
      // A file that does not end at its own last record has outlived a cut of the log, or expired.
      const RecordView* last = is_flushed ? records.at(header.end_offset) : nullptr;
      if (last != nullptr && last->store_timestamp() == header.end_time &&
          ends_agree(file, geometry))
        files.push_back(file);
    }
  } catch (const Error&) {
    files.clear();  // The log has the answer without them.
  }
  std::sort(files.begin(), files.end(), [](const IndexFile& a, const IndexFile& b) {
    return a.header.begin_offset < b.header.begin_offset;
  });
}

std::unique_ptr<Locator> index_locator(const CommitLog& log, const std::vector<std::string>& topics,
                                       const NameSet& keys, Check check) {
  return std::make_unique<IndexLocator>(log, topics, keys, check);
}

}  // namespace mqstore
