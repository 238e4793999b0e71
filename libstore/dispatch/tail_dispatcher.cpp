#include "libstore/dispatch/tail_dispatcher.hpp"

#include <algorithm>
#include <utility>

namespace mqstore {

TailDispatcher::TailDispatcher(const Store& store, LogOffset from)
    : log_(store),
      rules_(DispatchBatch::Rules::of(store)),
      queues_(store, store.root()),
      position_(from) {
  queues_.write_database_too();
  if (store.settings().index_enabled) index_.emplace(store, KeyIndex(store));
}

bool TailDispatcher::advance(LogOffset until) {
  if (position_ >= until) return false;
  const Segment* segment = log_.segment_at_or_after(position_);
  if (segment == nullptr || segment->file_bytes < segment->end - segment->start) {
    log_.refresh();
    segment = log_.segment_at_or_after(position_);
    if (segment == nullptr || segment->file_bytes == 0) return false;
  }
  const LogOffset stop = std::min({until, position_ + kMiB, segment->end});
  if (until != kNoLimit) log_.prefetch(position_, stop);
  Scanner scanner(log_, position_, stop);
  batch_.fill(scanner, rules_);
  queues_.dispatch(batch_);
  if (index_) index_->dispatch(batch_);
  scanned_ += std::ssize(batch_.index_requests());
  if (const auto& damage = batch_.damage(); damage && !damage->is_torn_tail) {
    log_.store().refuse_damage(describe(*damage, log_));
  }
  return std::exchange(position_, scanner.position()) != scanner.position();
}

void TailDispatcher::flush() {
  queues_.flush();
  if (index_) index_->flush();
  if (!queues_.problem().empty()) log_.store().refuse_damage(queues_.problem());
}

void TailDispatcher::sync() {
  flush();
  queues_.sync();
  if (index_) index_->sync();
}

}  // namespace mqstore
