#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "libstore/io/directory.hpp"
#include "libstore/verify/findings.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore::check {
namespace {

/// Queues with the same kind of fault.
struct Group {
  void add(const QueueVerdict& queue, QueueOffset offset, std::int64_t count) {
    if (count == 0) return;
    if (names.count() == 0) {
      first = &queue;
      first_offset = offset;
    }
    names.add(fmt::format("{} from offset {}", describe(queue.key()), offset.value));
    total += count;
  }

  [[nodiscard]] Finding finding(const Store& store, Severity severity, const char* code,
                                const std::string& what, std::string fix) const {
    return {severity,
            code,
            queue_directory(store.queue_root(first->kind()), first->key()),
            first_offset.value,
            fmt::format("{}: {}", what, names.text()),
            std::move(fix)};
  }

  NameList names;
  const QueueVerdict* first = nullptr;
  QueueOffset first_offset;
  std::int64_t total = 0;
};

}  // namespace

void Findings::add_queue_faults() {
  Group wrong, ahead, repeats, disorder;
  for (const QueueVerdict& queue : survey_.queues) {
    if (queue.wrong > 0) wrong.add(queue, queue.first_wrong, queue.wrong + queue.missing);
    ahead.add(queue, queue.end, queue.lost_at_tail);
    if (queue.repeats > 0) repeats.add(queue, queue.holes.front().first, queue.repeats);
    if (queue.disorder) disorder.add(queue, queue.disorder->offset, 1);
  }
  const Store& store = survey_.store;
  if (wrong.total > 0) {
    findings_.push_back(wrong.finding(
        store, Severity::error, "queue-mismatch",
        quantity(wrong.total, "queue entry disagrees", "queue entries disagree") + " with the log",
        repair_));
  }
  if (ahead.total > 0 && !tail_is_explained_) {
    tail_is_explained_ = true;
    findings_.push_back(
        ahead.finding(store, Severity::error, "queue-ahead",
                      "the log ends before " + quantity(ahead.total, "queued message"), repair_));
  }
  if (repeats.total > 0) {
    findings_.push_back(repeats.finding(
        store, Severity::warning, "queue-repeats",
        "a neighbour is delivered again in place of " + quantity(repeats.total, "lost message"),
        ""));
  }
  if (disorder.total > 0) {
    add_beyond_repair(disorder.finding(
        store, Severity::error, "queue-disorder",
        "the queue offsets in the log go back or leap, as after a broker has rebuilt its queues "
        "across lost records, so no queue can hold each message at its own offset",
        "consume these queues to their end, or move their messages with dump and append"));
  }
}

void Findings::add_queue_lag() {
  if (survey_.is_live) return;
  const Store& store = survey_.store;
  const auto& queues = survey_.queues;
  const bool were_deleted = survey_.checkpoint.queue_time > 0 &&
                            !io::is_present(store.own_path("broker.conf")) &&
                            std::none_of(queues.begin(), queues.end(),
                                         [](const auto& one) { return one.trace->has_directory; });
  // Lag is the normal state of a store that is open, or whose log is replicated before dispatch.
  const bool may_lag = (survey_.has_abort || store.dledger_directory()) && !were_deleted;
  Group pending, behind;
  for (const QueueVerdict& queue : queues) {
    if (queue.wrong > 0) continue;
    const bool catches_up = may_lag && queue.first_missing.at >= restart_.dispatches_from;
    (catches_up ? pending : behind).add(queue, queue.first_missing.offset, queue.missing);
  }
  if (behind.total > 0) {
    findings_.push_back(
        behind.finding(store, Severity::error, "queue-behind",
                       quantity(behind.total, "message has", "messages have") +
                           " no queue entry, and a broker's start cannot be relied on to add any",
                       repair_));
  }
  if (pending.total > 0) {
    findings_.push_back(
        pending.finding(store, Severity::warning, "dispatch-pending",
                        quantity(pending.total, "message has", "messages have") +
                            " yet to be dispatched, which a broker's start would do",
                        repair_));
  }
}

void Findings::add_topic_history() {
  std::set<std::string_view> present, deleted, remade;
  for (const QueueVerdict& queue : survey_.queues) {
    if (!queue.is_deleted) present.insert(queue.key().topic);
    if (queue.superseded_records > 0)
      (queue.is_deleted ? deleted : remade).insert(queue.key().topic);
  }
  std::erase_if(deleted, [&](std::string_view topic) { return present.contains(topic); });
  const auto add_note = [this](const auto& topics, const char* code, const char* what) {
    NameList names;
    for (const std::string_view topic : topics) names.add(topic);
    if (names.count() == 0) return;
    findings_.push_back(
        {Severity::note, code, survey_.store.config_path(kTopicsFile), {}, what + names.text()});
  };
  add_note(deleted, "topic-deleted", "the log still holds messages of deleted topics: ");
  add_note(remade, "topic-remade",
           "the log still holds messages from before these topics were made again: ");
}

void Findings::add_index_faults() {
  const IndexFacts& facts = survey_.index_facts;
  const Path directory = survey_.store.index_directory();
  const auto add_warning = [&](const char* code, std::optional<std::int64_t> offset,
                               std::string message) {
    findings_.push_back(
        {Severity::warning, code, directory, offset, std::move(message), command("rebuild-index")});
  };
  if (!facts.unchecked.empty()) {
    findings_.push_back({survey_.is_live ? Severity::note : Severity::warning,
                         "not-checked",
                         directory,
                         {},
                         fmt::format("the index was not checked: {}", facts.unchecked),
                         survey_.is_live ? "" : "pass the broker's conf with -c"});
  } else if (facts.flaw && facts.flaw->points_past_log) {
    if (tail_is_explained_) return;
    add_error("index-ahead", facts.flaw->file, {},
              fmt::format("a broker would index no new message: {}", facts.flaw->what));
  } else if (facts.flaw) {
    add_error("index-damaged", facts.flaw->file, {},
              fmt::format("look-ups by key would miss messages: {}", facts.flaw->what));
    // A broker that is killed while adding a key leaves this, and deletes the file when it starts.
    const IndexFile& newest = survey_.index.files().back();
    if (survey_.has_abort && facts.flaw->file == newest.path &&
        newest.header.end_time > survey_.checkpoint.index_time) {
      findings_.back().severity = Severity::warning;
    }
  } else if (facts.records_lacking_keys > 0) {
    add_warning(
        "index-partial", facts.first_lacking.value,
        fmt::format("the index lacks keys of {}", quantity(facts.records_lacking_keys, "message")));
  } else if (facts.repeated_entries > 0) {
    add_warning("index-duplicates", {},
                fmt::format("the index repeats {}, as is usual after a crash",
                            quantity(facts.repeated_entries, "entry", "entries")));
  }
}

}  // namespace mqstore::check
