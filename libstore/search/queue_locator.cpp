#include <algorithm>
#include <vector>

#include "libstore/queue/queue_catalog.hpp"
#include "libstore/reconcile/queue_coverage.hpp"
#include "libstore/search/locator.hpp"
#include "libstore/search/tags_code_filter.hpp"

namespace mqstore {
namespace {

/// Scanning this much costs less than opening every queue of a large store.
constexpr std::int64_t kFirstScanBytes = 4 * kMiB;
constexpr std::size_t kLargestBatch = 4096;

class QueueLocator final : public Locator {
 public:
  QueueLocator(const CommitLog& log, const QueueScope& scope, const TagFilter* tags)
      : log_(log), scope_(scope), records_(log) {
    if (tags != nullptr) tags_.emplace(log, *tags);
  }

  LogOffset visit(LogRange range, RecordVisitor& visitor) override {
    range.from = std::max(range.from, log_.start());
    if (const std::optional<QueueKey> key = scope_.only_queue()) {
      range.from = walk(*key, range, visitor);
    }
    return visit_windows(range, visitor);
  }

 private:
  // Between two true entries that follow each other, the queue can lack nothing. Returns the place
  // from which that is no longer known.
  LogOffset walk(const QueueKey& key, LogRange range, RecordVisitor& visitor) {
    const ConsumeQueue queue = QueueCatalog(log_.store()).open(key);
    const QueueOffset first = scope_.first_wanted(key).value_or(QueueOffset{});
    std::int64_t slot = std::min(std::max(queue.first_slot_from(range.from), queue.slot_of(first)),
                                 queue.end_slot());
    LogOffset position = range.from;
    const QueueEntry before = queue.entry(slot - 1), head = queue.entry(slot);
    if (is_true_entry(records_, key, before)) {
      position = std::max(position, before.log_offset + before.size);
    } else if (!is_true_entry(records_, key, head) || head.log_offset < position) {
      return position;
    } else if (!is_known_start(key, head)) {
      const LogOffset until = std::min(frame_start(log_, head.log_offset), range.until);
      position = visit_windows({position, until}, visitor);
    }

    QueueCursor cursor(queue);
    std::vector<LogOffset> batch;
    for (std::size_t size = 1; visitor.wants_more(); size = std::min(size * 4, kLargestBatch)) {
      for (batch.clear(); batch.size() < size && position < range.until; ++slot) {
        const QueueEntry entry = cursor.at(slot);
        if (entry.log_offset < position || !is_true_entry(records_, key, entry)) break;
        position = frame_start(log_, entry.log_offset);
        if (position >= range.until) break;
        batch.push_back(entry.log_offset);
        position = entry.log_offset + entry.size;
      }
      visitor.fetch(batch);
      if (batch.size() < size) break;
    }
    return position;
  }

  // Otherwise the log may hold older records of the queue: its first files may be lost, an entry
  // may only seem to have expired, or its topic may have been deleted and made again.
  [[nodiscard]] bool is_known_start(const QueueKey& key, const QueueEntry& head) const {
    if (is_lmq(key.topic) && head.queue_offset == QueueOffset{}) return true;
    return scope_.from && head.queue_offset <= *scope_.from;
  }

  LogOffset visit_windows(LogRange range, RecordVisitor& visitor) {
    LogOffset position = range.from;
    if (!visitor.wants_more() || position >= range.until) return position;
    const LogOffset end =
        scope_.has_lmqs() ? position : std::min(range.until, log_.end_of_content());
    for (bool is_first = true; position < end && visitor.wants_more(); is_first = false) {
      const Segment& segment = *log_.segment_at_or_after(position);
      const LogOffset until =
          std::min({position + (is_first ? kFirstScanBytes : QueueCoverage::kWindowBytes),
                    segment.end, end});
      if (!is_first && segment.start <= position)
        position = fetch_covered({position, until}, visitor);
      position = visitor.scan({position, until});
      if (position < until) return position;
    }
    return visitor.scan({position, range.until});
  }

  /// Fetches the wanted records as far as the queues are complete, and returns how far that is.
  LogOffset fetch_covered(LogRange window, RecordVisitor& visitor) {
    QueueCoverage& coverage = coverage_ ? *coverage_ : open_queues();
    std::vector<LogOffset> wanted;
    const LogOffset reach =
        coverage.cover(window, [&](std::size_t queue, std::int64_t slot, const QueueEntry& entry) {
          if (slot >= first_wanted_slots_[queue] &&
              (!tags_ || tags_->may_match(queues_[queue].first.topic, entry))) {
            wanted.push_back(entry.log_offset);
          }
        });
    if (reach == window.from) return reach;
    std::sort(wanted.begin(), wanted.end());
    visitor.fetch(wanted);
    return reach;
  }

  QueueCoverage& open_queues() {
    queues_ = QueueCatalog(log_.store()).open_all();
    std::vector<QueueCoverage::Queue> all;
    for (const auto& [key, queue] : queues_) {
      all.emplace_back(&key, &queue);
      // Slots are passed over only if they are numbered as their records are: a broker that
      // rebuilt a queue across a gap has shifted it.
      const std::optional<QueueOffset> first = scope_.first_wanted(key);
      const std::int64_t slot =
          first ? std::min(queue.slot_of(*first), queue.end_slot()) : queue.end_slot();
      const bool is_true =
          !first || (slot > 0 && is_true_entry(records_, key, queue.entry(slot - 1)));
      first_wanted_slots_.push_back(is_true ? slot : 0);
    }
    return coverage_.emplace(log_, all);
  }

  const CommitLog& log_;
  const QueueScope& scope_;
  RecordReader records_;
  std::optional<TagsCodeFilter> tags_;
  std::vector<std::pair<QueueKey, ConsumeQueue>> queues_;
  std::vector<std::int64_t> first_wanted_slots_;
  std::optional<QueueCoverage> coverage_;
};

}  // namespace

std::unique_ptr<Locator> queue_locator(const CommitLog& log, const QueueScope& scope,
                                       const TagFilter* tags) {
  return std::make_unique<QueueLocator>(log, scope, tags);
}

}  // namespace mqstore
