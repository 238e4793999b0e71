#include "libstore/repair/dledger_units.hpp"

namespace mqstore {

void StagedUnits::add(const DledgerUnit& unit) {
  const std::int64_t at = unit.number * dledger::kUnitBytes;
  if (at != end_ || at % DledgerIndex::kFileBytes == 0 || std::ssize(pending_) >= kMiB) flush();
  pending_ += unit.encode();
  end_ = at + dledger::kUnitBytes;
}

StagedUnits::Edits StagedUnits::finish() && {
  flush();
  return std::move(edits_);
}

void StagedUnits::flush() {
  if (pending_.empty()) return;
  const std::int64_t begin = end_ - std::ssize(pending_), within = begin % DledgerIndex::kFileBytes;
  io::File::open_for_writing(draft_.staged(directory_ / io::FileChain::name_for(begin - within)))
      .write_at(within, pending_);
  auto& extents = edits_[begin - within];
  if (extents.empty() || extents.back().end != within) extents.push_back({within});
  extents.back().end = within + std::ssize(pending_);
  pending_.clear();
}

}  // namespace mqstore
