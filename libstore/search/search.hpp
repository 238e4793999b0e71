#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "libstore/pending/pending.hpp"
#include "libstore/search/index_locator.hpp"
#include "libstore/search/search_pass.hpp"

namespace mqstore {

/// Finds the records of a selection, in log order, by the cheapest way that gives the same answer
/// as a scan of the whole log. Never writes. Each search is run once.
class Search {
 public:
  /// Throws bad_input for a selection that makes no sense. `log` must outlive it.
  Search(const CommitLog& log, Selection selection);
  /// With a scope that a Selection cannot express, and with damage reported elsewhere.
  Search(const CommitLog& log, Selection selection, QueueScope scope, DamageReport& damage);

  /// Leaves out what lies before `from`, which is where a record starts or ends.
  void start_at(LogOffset from) { from_ = from; }
  /// For a search whose empty answer claims nothing. In a large log, it then looks for a key only
  /// in the topics that the store names, and so does not read all queues.
  void allow_misses() { may_miss_ = true; }
  /// After a search that ran to the end of the log: where that was.
  [[nodiscard]] LogOffset position() const { return position_; }

  SelectionSummary run(const Output& output);
  /// `visit` is called on one thread at a time, not always the caller's. False stops the search.
  SelectionSummary for_each(std::function<bool(const Match&)> visit) {
    return run(one_by_one(std::move(visit)));
  }

  /// Like run(), but then waits for new records until `keep_waiting` returns false, the limit is
  /// reached or the end time has passed. `log` is the one that was given before.
  SelectionSummary follow(CommitLog& log, const Output& output,
                          const std::function<bool()>& keep_waiting);

  /// The output that for_each() uses.
  [[nodiscard]] Output one_by_one(std::function<bool(const Match&)> visit);

 private:
  /// May leave out any stretch of the log in which every record has its queue entry.
  void pass_over_queued();
  void choose_locator(Check check);
  [[nodiscard]] SearchPass::Context context(DamageReport* damage) const;
  [[nodiscard]] std::int64_t narrow_to_last(LogRange& range);
  /// A count and an empty answer get `final_check`; any other answer gets the quick check.
  [[nodiscard]] SearchPass find(const Output& output, Check final_check);
  LogOffset visit(LogRange range, RecordVisitor& visitor);
  [[nodiscard]] SelectionSummary summary_of(const SearchPass& pass) const;

  const CommitLog& log_;
  const Selection selection_;
  const QueueScope scope_;
  const Matcher matcher_;
  DamageReport own_damage_;
  DamageReport& damage_;
  LogOffset from_, position_;
  std::optional<PendingMessages> pending_;

  std::optional<std::vector<LogOffset>> known_offsets_;
  std::unique_ptr<Locator> locator_;
  std::vector<std::string> index_topics_;  ///< Those in which `locator_` looks up a key.
  bool has_run_ = false, may_miss_ = false;
  std::int64_t never_visited_ = 0, bad_bodies_visited_ = 0;  ///< By one_by_one().
};

}  // namespace mqstore
