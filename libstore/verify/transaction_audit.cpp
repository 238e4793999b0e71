#include "libstore/verify/transaction_audit.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "formats/message_identity.hpp"
#include "formats/properties.hpp"
#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/verify/record_events.hpp"

namespace mqstore {
namespace {

struct TransactionEvent {
  enum class Kind { loss, half, lost_half, op, op_of_repair, outcome };

  Kind kind = Kind::loss;
  std::uint64_t identity = 0;
  QueueOffset offset;
  Timestamp born = 0, stored = 0;
  std::string named{};  ///< By an op record: offsets with commas between.
};

std::optional<TransactionEvent> transaction_event_of(const RecordView& record) {
  using Event = TransactionEvent::Kind;
  const auto value = [&](auto name) { return find_property(record.properties(), name); };
  const auto event = [&](Event kind, std::uint64_t identity, std::string_view named = {}) {
    return TransactionEvent{kind,
                            identity,
                            record.queue_offset(),
                            record.born_timestamp(),
                            record.store_timestamp(),
                            std::string(named)};
  };
  const std::string_view topic = record.topic();
  if (!record.is_queued() || record.is_erased()) return std::nullopt;
  if (topic == topic_name::kHalf && record.queue_id() == 0) {
    // No CRC covers the properties. A copy that has lost its destination cannot be committed.
    const bool is_lost = record.is_from_repair() || value(property::kRealTopic).empty() ||
                         value(property::kRealQueueId).empty();
    return event(is_lost ? Event::lost_half : Event::half,
                 identity_of(record, value(property::kRealTopic)));
  }
  if (topic == topic_name::kHalfOp && record.queue_id() == 0 && value(property::kTags) == "d") {
    return event(record.is_from_repair() ? Event::op_of_repair : Event::op, 0, record.body());
  }
  if (topic == topic_name::kCheckedTooOften ||
      (record.sys_flag() & sys_flag::kTransactionMask) == sys_flag::kCommit) {
    return event(Event::outcome,
                 identity_of(record, is_system_topic(topic) ? value(property::kRealTopic) : topic));
  }
  return std::nullopt;
}

/// What has become of each half record.
class Halves {
 public:
  struct Half {
    QueueOffset offset;
    QueueOffset named_by{-1};  ///< The last op record that names it.
    std::uint64_t identity = 0;
    Timestamp born = 0;
    /// When it got a newer copy, or its transaction was settled.
    std::optional<Timestamp> closed{};
    bool has_newer_copy = false;
  };

  void add(const TransactionEvent& event) {
    using Event = TransactionEvent::Kind;
    if (event.kind == Event::lost_half) {
      last_lost = event.offset;
    } else if (event.kind == Event::half && (all.empty() || all.back().offset < event.offset)) {
      add_half(event);
    } else if (event.kind == Event::outcome) {
      close(event.identity, event.stored);
    } else if (event.kind == Event::op || event.kind == Event::op_of_repair) {
      for_each_piece(event.named, ',', [&](std::string_view number) {
        const QueueOffset offset{parse_decimal(number).value_or(-1)};
        const auto half = std::partition_point(
            all.begin(), all.end(), [&](const Half& one) { return one.offset < offset; });
        if (half == all.end() || half->offset != offset) return;
        half->named_by = event.offset;
        // A repair's op record may name an old copy of a transaction that is still open.
        if (event.kind == Event::op || !half->has_newer_copy) close(half->identity, event.stored);
      });
    }
  }

  std::deque<Half> all;  ///< By offset.
  QueueOffset last_lost{-1};

 private:
  void add_half(const TransactionEvent& event) {
    all.push_back({.offset = event.offset, .identity = event.identity, .born = event.born});
    Half* older = std::exchange(newest_[event.identity], &all.back());
    if (older == nullptr) return;
    older->has_newer_copy = true;
    if (older->closed) all.back().closed = event.stored;
    older->closed = older->closed.value_or(event.stored);
  }

  void close(std::uint64_t identity, Timestamp time) {
    const auto found = newest_.find(identity);
    if (found != newest_.end()) found->second->closed = found->second->closed.value_or(time);
  }

  std::unordered_map<std::uint64_t, Half*> newest_;  ///< By identity.
};

}  // namespace

TransactionAudit::TransactionAudit(const Reconciliation& reconciled) {
  const Store& store = reconciled.store;
  SavedPosition half{{}, std::string(kTransactionGroup), {std::string(topic_name::kHalf), 0}, {}};
  SavedPosition op{{}, half.group, {std::string(topic_name::kHalfOp), 0}, {}};
  const QueueVerdict* halves = find_verdict(std::span(reconciled.queues), half.queue);
  const QueueVerdict* ops = find_verdict(std::span(reconciled.queues), op.queue);
  if (halves == nullptr || halves->records == 0 || halves->disorder ||
      (ops != nullptr && ops->disorder) || reconciled.is_live ||
      reconciled.topics.file().is_unsupported()) {
    return;
  }
  half.file = op.file = ConsumerOffsets::file_name(store);
  for_each_saved_position(store, [&](const SavedPosition& saved) {
    if (saved.group == half.group && saved.queue == half.queue) half.offset = saved.offset;
    if (saved.group == op.group && saved.queue == op.queue) op.offset = saved.offset;
  });
  const QueueOffset op_end = ops != nullptr ? ops->end : QueueOffset{};

  // Only a lost record can explain why a broker has passed an open one. Else it was told to.
  QueueOffset last_lost = halves->holes.empty() ? QueueOffset{-1} : halves->holes.back().first;
  if (halves->lost_at_tail > 0 || half.offset > halves->end) last_lost = halves->end;
  half.offset = std::clamp(half.offset, halves->first, halves->end);
  op.offset = std::clamp(op.offset, QueueOffset{}, op_end);
  const bool may_have_losses =
      last_lost.value >= 0 || reconciled.facts.stand_ins > 0 || !reconciled.facts.spans.empty();
  if (!may_have_losses && half.offset == halves->end) return;
  const auto halves_from = [&](LogOffset from) {
    Halves result;
    for_each_event<TransactionEvent>(reconciled, from, transaction_event_of,
                                     [&](const TransactionEvent& event) { result.add(event); });
    return result;
  };
  Halves found =
      halves_from(may_have_losses ? halves->first_record : place_of(*halves, half.offset));
  if (!may_have_losses && found.last_lost.value >= 0) found = halves_from(halves->first_record);
  last_lost = std::max(last_lost, found.last_lost);

  QueueOffset first_open = halves->end;
  bool meets_old_copy = false;
  Timestamp earliest = INT64_MAX;
  for (const Halves::Half& one : found.all) {
    const bool is_passed = one.offset < half.offset;
    if (!one.closed && (!is_passed || one.offset < last_lost)) {
      unchecked += is_passed ? 1 : 0;
      first_open = std::min(first_open, one.offset);
      oldest_born = std::min(oldest_born.value_or(one.born), one.born);
    } else if (!is_passed && one.named_by < op.offset) {
      ++repeated;
      meets_old_copy |= one.has_newer_copy;
      earliest = std::min(earliest, one.closed.value_or(earliest));
    }
  }
  // A producer that answers late for an old copy is asked about the new one too. That is no fault.
  const bool is_harmed = may_have_losses || has_abort_marker(store) || reconciled.facts.torn_tail ||
                         (ops != nullptr && ops->has_losses());
  if (!meets_old_copy && !is_harmed) repeated = 0;
  is_stale = repeated > 0 && !may_be_unsaved(reconciled, earliest, half.file);
  if (unchecked + repeated == 0) return;

  const QueueOffset passed = std::exchange(half.offset, first_open);
  op.offset = op_end;
  for (const Halves::Half& one : found.all) {
    if (one.offset < first_open) continue;
    if (one.named_by.value >= 0) {
      op.offset = std::min(op.offset, one.named_by);
    } else if (one.closed || (one.offset < passed && one.offset >= last_lost)) {
      to_close.push_back(one.offset);
    }
  }
  positions = {half, op};
}

}  // namespace mqstore
