#pragma once

#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/reconcile/reconciliation.hpp"

// For the checks that follow a few kinds of record through the log.
namespace mqstore {

/// A delayed or half message that is set aside has no entry, so no broker meets it, and its offset
/// means nothing.
[[nodiscard]] inline bool is_parked_and_set_aside(const CorrectedScanner& scanner) {
  if (scanner.left_out_of().empty()) return false;
  const std::string_view topic = scanner.left_out_of().front().queue.topic;
  return topic == topic_name::kHalf || topic == topic_name::kSchedule;
}

/// Scans from the record at `from` to the log's end, within what the model has read. `read` runs on
/// any thread, and gives a record's event if it has one. `visit` gets the events in log order, and
/// Event{} for damage.
template <typename Event, typename Read, typename Visit>
void for_each_event(const Reconciliation& reconciled, LogOffset from, const Read& read,
                    const Visit& visit) {
  if (from >= reconciled.facts.end) return;
  parallel_scan<std::vector<Event>>(
      reconciled.log,
      {frame_start(reconciled.log, std::max(from, reconciled.read_from)), reconciled.facts.end},
      [&](Scanner& stored, std::vector<Event>& events) {
        events.clear();
        CorrectedScanner scanner(stored, reconciled.corrections);
        for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
          if (step == Scanner::Step::record && is_parked_and_set_aside(scanner)) continue;
          std::optional<Event> event =
              step == Scanner::Step::damage ? Event{} : read(scanner.record());
          if (event) events.push_back(std::move(*event));
        }
      },
      [&](const std::vector<Event>& events) {
        for (const Event& event : events) visit(event);
        return true;
      },
      Progress::quiet);
}

/// Whether the pause between two saves explains that a broker has not saved what it did at `time`.
/// In a store that only mqstore has written, no broker has saved anything.
[[nodiscard]] inline bool may_be_unsaved(const Reconciliation& reconciled, Timestamp time,
                                         std::string_view file) {
  constexpr Timestamp kMostUnsavedMs = 300'000;
  return time >= reconciled.facts.latest_time - kMostUnsavedMs ||
         (io::is_present(reconciled.store.settings_path()) &&
          !io::is_present(table_path(reconciled.store, file)));
}

/// The record of a simple queue at `offset`, or an earlier one if its entries cannot be trusted.
[[nodiscard]] inline LogOffset place_of(const QueueVerdict& queue, QueueOffset offset) {
  if (!queue.is_sound()) return queue.first_record;
  return std::max(queue.first_record, queue.stored().entry(offset.value).log_offset);
}

}  // namespace mqstore
