#include "libstore/dispatch/tail_dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "libstore/dispatch/log_pass.hpp"

namespace mqstore {

TailDispatcher::TailDispatcher(const Store& store, LogOffset from)
    : log_(store), rules_(store), queues_(log_, Treatment::extend), position_(from) {
  if (store.settings().index_enabled) index_.emplace(store);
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
    refuse_damage(describe(*damage, log_), log_.store());
  }
  return std::exchange(position_, scanner.position()) != scanner.position();
}

void TailDispatcher::flush() {
  queues_.flush();
  if (index_) index_->flush();
  if (const auto problems = queues_.problems(); !problems.empty()) {
    refuse_damage(problems.front(), log_.store());
  }
}

void TailDispatcher::sync() {
  flush();
  queues_.sync();
  if (index_) index_->sync();
}

}  // namespace mqstore
