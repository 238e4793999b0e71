#include "libstore/index/index_audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace mqstore {
namespace {

constexpr std::int32_t kBlockEntries = 8192, kBlockSlots = 65536;
constexpr std::size_t kPrefetchAhead = 24;

}  // namespace

IndexAudit::IndexAudit(const KeyIndex& index)
    : index_(index), geometry_(index.require_geometry()) {}

void IndexAudit::note_flaw(std::string what, bool points_past_log) {
  if (!flaw_) flaw_ = {index_.files()[next_file_ - 1].path, std::move(what), points_past_log};
}

void IndexAudit::open_next_file() {
  const IndexFile& listed = index_.files()[next_file_++];
  if (listed.size != geometry_.file_bytes()) {
    return note_flaw(fmt::format("it has {} bytes, not {}", listed.size, geometry_.file_bytes()));
  }
  if (listed.header.next_entry > geometry_.entries) {
    return note_flaw("its header counts more entries than it can hold");
  }
  file_ = io::File::open_if_present(listed.path, listed.errors);
  next_number_ = 1;
  end_number_ = listed.header.next_entry;
  slots_ = runtime::ZeroedMemory(geometry_.slots * sizeof(std::int32_t));
}

/// The slots on disk must be those that adding the entries one by one would leave.
void IndexAudit::close_file() {
  if (!file_) return;
  for (std::int32_t first = 0; first < geometry_.slots && !flaw_; first += kBlockSlots) {
    const std::int32_t count = std::min(kBlockSlots, geometry_.slots - first);
    bytes_.resize(count * IndexGeometry::kSlotBytes);
    file_->read_at(IndexGeometry::slot_at(first), bytes_);
    const std::int32_t* expected = slots_.data<std::int32_t>() + first;
    std::int32_t differences = 0;
    for (std::int32_t i = 0; i < count; ++i) {
      differences |= load_be<std::int32_t>(&bytes_[i * IndexGeometry::kSlotBytes]) ^ expected[i];
    }
    if (differences != 0) note_flaw("a slot does not point to its newest entry");
  }
  file_.reset();
}

/// Decodes the block. Each entry must name the one that its slot led to before.
void IndexAudit::follow_chains() {
  const IndexGeometry geometry = geometry_;
  const std::span keys(block_);
  auto* const slots = slots_.data<std::int32_t>();
  const auto entry = [bytes = bytes_.data()](std::size_t i) {
    return IndexEntry::decode(bytes + i * IndexEntry::kBytes);
  };
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = {entry(i).log_offset, entry(i).hash, geometry.slot_of(entry(i).hash)};
  }
  std::int32_t number = next_number_, first_broken = 0;
  for (std::size_t i = 0; i < keys.size(); ++i, ++number) {
    if (i + kPrefetchAhead < keys.size()) __builtin_prefetch(&slots[keys[i + kPrefetchAhead].slot]);
    const bool is_linked = std::exchange(slots[keys[i].slot], number) == entry(i).previous;
    if (!is_linked && first_broken == 0) first_broken = number;
  }
  next_number_ = number;
  if (first_broken != 0) note_flaw(fmt::format("the chain is broken at entry {}", first_broken));
}

bool IndexAudit::load_block() {
  while (!file_ || next_number_ == end_number_) {
    close_file();
    has_ended_ = next_file_ == index_.files().size();
    if (has_ended_) return false;
    open_next_file();
  }
  const std::int32_t count = std::min(kBlockEntries, end_number_ - next_number_);
  bytes_.resize(count * IndexEntry::kBytes);
  file_->read_at(geometry_.entry_at(next_number_), bytes_);
  block_.resize(count);
  at_ = 0;
  follow_chains();
  const LogOffset claimed_end = index_.files()[next_file_ - 1].header.end_offset;
  if (next_number_ == end_number_ && block_.back().log_offset != claimed_end) {
    note_flaw(fmt::format("its header ends at log offset {}, but its last entry at {}",
                          claimed_end.value, block_.back().log_offset.value));
  }
  return true;
}

IndexAudit::Coverage IndexAudit::search(LogOffset record, std::span<const std::int32_t> hashes) {
  run_.clear();
  for (; has_entry() && block_[at_].log_offset <= record; ++at_) {
    if (block_[at_].log_offset == record) {
      run_.push_back(block_[at_].hash);
    } else if (block_[at_].log_offset <= previous_record_) {
      ++repeated_;
    }
  }
  previous_record_ = record;

  // Further keys may lie between ours: newer brokers index more, and a restart repeats some.
  Coverage coverage{0, !has_entry()};
  for (const std::int32_t hash : run_) {
    if (coverage.keys_present < hashes.size() && hash == hashes[coverage.keys_present]) {
      ++coverage.keys_present;
    } else if (!hashes.empty() && hash == hashes.front()) {
      ++repeated_;
    }
  }
  return coverage;
}

void IndexAudit::finish(LogOffset log_end) {
  for (const IndexFile& file : index_.files()) {
    if (file.header.end_offset < log_end || file.header.end_offset.value == 0) continue;
    flaw_ = {file.path,
             fmt::format("it ends at log offset {}, but the log ends at {}",
                         file.header.end_offset.value, log_end.value),
             true};
  }
  for (; has_entry(); ++at_) {
    if (block_[at_].log_offset >= log_end) note_flaw("an entry points past the log's end", true);
  }
}

}  // namespace mqstore
