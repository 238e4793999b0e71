#include "libstore/search/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "formats/invariant.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/time_range.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kUnlimited = INT64_MAX;
constexpr std::int64_t kFirstStepBackBytes = 64 * kKiB, kLongestStepBackBytes = 256 * kMiB;
constexpr auto kFollowPause = std::chrono::milliseconds(50);
constexpr int kTopicSamples = 64;
constexpr std::size_t kPendingPerFetch = 1 << 16;
/// Each pair of a topic and a key is looked up in each index file. With more, a scan costs less.
constexpr std::size_t kMostLookUps = 1 << 20;
constexpr const char* kTimesWereSampled =
    "store times far from those asked for were only sampled, so a brief jump of the broker's clock "
    "could hide messages; 'mqstore dump --scan' reads them all";

/// The index holds keys by topic. Empty if any topic is wanted and the log is seen to hold one that
/// nothing else names, as after the loss of the queues.
std::vector<std::string> topics_to_try(const CommitLog& log, const QueueScope& scope) {
  std::vector<std::string> topics;
  if (scope.topics) {
    for (const auto& topic : *scope.topics) topics.push_back(topic.first);
    return topics;
  }
  topics = known_topics(log.store());
  std::erase_if(topics, is_lmq);
  for (const Probe& sample : probe_evenly(log, kTopicSamples)) {
    Scanner scanner(log, sample.position);
    if (scanner.next() == Scanner::Step::record && !scanner.record().is_from_repair() &&
        !std::binary_search(topics.begin(), topics.end(), scanner.record().topic())) {
      return {};
    }
  }
  return topics;
}

}  // namespace

Search::Search(const CommitLog& log, Selection selection)
    : log_(log),
      selection_(std::move(selection)),
      scope_(QueueScope::of(log.store(), selection_)),
      matcher_(selection_, scope_),
      own_damage_(log),
      damage_(own_damage_) {}

Search::Search(const CommitLog& log, Selection selection, QueueScope scope, DamageReport& damage)
    : log_(log),
      selection_(std::move(selection)),
      scope_(std::move(scope)),
      matcher_(selection_, scope_),
      own_damage_(log),
      damage_(damage) {}

void Search::pass_over_queued() {
  static const QueueScope kNoQueue{.topics = QueueScope::Topics()};
  locator_ = has_readable_queues(log_.store()) ? queue_locator(log_, kNoQueue, nullptr) : nullptr;
}

void Search::choose_locator(Check check) {
  if (selection_.pending) {
    pending_.emplace(log_, selection_.scan, damage_);
    return;
  }
  if (const auto at = selection_.at ? selection_.at : offset_in_id(selection_.id)) {
    RecordReader records(log_);
    const RecordView* record = records.at(*at);
    if (record != nullptr && (selection_.at || has_offset_id(*record, selection_.id))) {
      known_offsets_ = std::vector{*at};
    } else if (selection_.at) {
      known_offsets_.emplace();
    }
  }
  if (known_offsets_ || selection_.scan || log_.store().is_bare_log()) return;

  // Queues and index know only the outside of an inner batch.
  const NameSet keys = selection_.id.empty() ? keys_of(selection_) : ids_of(selection_);
  const TagFilter* tags = selection_.unpack ? nullptr : matcher_.tags();
  if (!keys.empty() && !selection_.unpack && !scope_.has_lmqs()) {
    if (index_topics_.empty()) index_topics_ = topics_to_try(log_, scope_);
    if (index_topics_.size() * keys.size() > kMostLookUps) index_topics_.clear();
    if (!index_topics_.empty()) locator_ = index_locator(log_, index_topics_, keys, check);
  } else if (has_readable_queues(log_.store()) && (scope_.topics || tags != nullptr)) {
    locator_ = queue_locator(log_, scope_, tags);
  }
}

LogOffset Search::visit(LogRange range, RecordVisitor& visitor) {
  if (pending_) {
    while (visitor.wants_more()) {
      const std::vector<LogOffset> offsets = pending_->offsets(range, kPendingPerFetch);
      if (offsets.empty()) break;
      visitor.fetch(offsets);
      range.from = offsets.back() + 1;
    }
    return pending_->examined_until();
  }
  if (!known_offsets_) return locator_ ? locator_->visit(range, visitor) : visitor.scan(range);
  const auto first = std::lower_bound(known_offsets_->begin(), known_offsets_->end(), range.from);
  visitor.fetch({first, std::lower_bound(first, known_offsets_->end(), range.until)});
  return range.until;
}

SearchPass::Context Search::context(DamageReport* damage) const {
  return {log_, selection_, matcher_, pending_ ? &*pending_ : nullptr, damage};
}

// Counts matches in ever longer steps back from the end. Returns how many too many the range holds.
std::int64_t Search::narrow_to_last(LogRange& range) {
  const LogOffset floor = range.from;
  range.from = range.until = std::min(range.until, find_end_of_log(log_));
  LogOffset target = range.until;
  std::int64_t found = 0;
  for (std::int64_t step = kFirstStepBackBytes; found < *selection_.last && range.from > floor;
       step = std::min(step * 2, kLongestStepBackBytes)) {
    target = target - step;
    const std::optional<Probe> first = target > floor ? probe(log_, target) : Probe{floor};
    if (!first || first->position >= range.from) continue;
    SearchPass counter(context(nullptr), {}, 0, kUnlimited);
    visit({first->position, range.from}, counter);
    found += counter.summary().messages;
    range.from = first->position;
  }
  return std::max<std::int64_t>(found - *selection_.last, 0);
}

// A pass that finds nothing has put nothing out, so it can be repeated with more care.
SearchPass Search::find(const Output& output, Check final_check) {
  assert_that(!std::exchange(has_run_, true), "a search is run once");
  Check check = output.deliver ? Check::quick : final_check;
  choose_locator(check);
  TimeRange times{{log_.start()}};
  if (!known_offsets_ && !pending_) times = find_time_range(log_, selection_, check);
  for (;;) {
    LogRange range{std::max(times.range.from, from_), times.range.until};
    const std::int64_t skip = selection_.last ? narrow_to_last(range) : 0;
    SearchPass pass(context(&damage_), output, skip, selection_.limit.value_or(kUnlimited));
    position_ = visit(range, pass);
    const bool found_nothing = pass.summary().messages == 0;
    const bool used_index = !index_topics_.empty();
    if (found_nothing && check != final_check && (used_index || !times.is_certain)) {
      check = final_check;
      if (used_index) choose_locator(check);
      if (!times.is_certain) times = find_time_range(log_, selection_, check);
    } else if (found_nothing && used_index && !scope_.topics &&
               (!may_miss_ || position_ - log_.start() <= kSmallLogBytes)) {
      // The key may be in a topic that has no queues, so where they leave a gap.
      index_topics_.clear();
      pass_over_queued();
    } else {
      if (check == Check::thorough && !times.is_certain) log_.store().warn(kTimesWereSampled);
      return pass;
    }
  }
}

SelectionSummary Search::summary_of(const SearchPass& pass) const {
  SelectionSummary summary = pass.summary();
  summary.damaged_places = damage_.places();
  summary.messages -= never_visited_;
  summary.undecodable_bodies += bad_bodies_visited_;
  return summary;
}

SelectionSummary Search::run(const Output& output) {
  return summary_of(find(output, Check::thorough));
}

// Records are copied as they are, since each says how long it is.
Output Search::one_by_one(std::function<bool(const Match&)> visit) {
  const auto copy = [](const Match& match, Buffer& out) { out.append(match.record().bytes()); };
  return {copy, [this, visit = std::move(visit),
                 scratch = std::string()](std::string_view bytes) mutable {
            bool goes_on = true;
            for (RecordView record; record.parse(bytes) == Defect::none;
                 bytes.remove_prefix(record.size())) {
              if (!goes_on) {
                ++never_visited_;
                continue;
              }
              const auto pending = pending_ ? pending_->find(record) : std::nullopt;
              const Match match(record, pending, scratch);
              goes_on = visit(match);
              if (match.body_problem().empty()) continue;
              log_.store().warn(describe_bad_body(record, match.body_problem()));
              ++bad_bodies_visited_;
            }
            return goes_on;
          }};
}

SelectionSummary Search::follow(CommitLog& log, const Output& output,
                                const std::function<bool()>& keep_waiting) {
  SearchPass follower = find(output, Check::quick);
  if (known_offsets_) {
    if (follower.summary().messages > 0) return summary_of(follower);  // There can be no second.
    position_ = find_end_of_log(log);
  }
  locator_.reset();  // It holds on to the listing of the log.
  const auto is_over = [&] { return selection_.end && runtime::now() > *selection_.end; };
  for (bool over = false; !over && follower.wants_more() && keep_waiting();) {
    over = is_over();
    std::this_thread::sleep_for(kFollowPause);
    log.refresh();
    if (position_ < log.start() && position_ > LogOffset{}) {
      log.store().warn(fmt::format("log offsets {} to {} expired before they could be read",
                                   position_.value, log.start().value));
    }
    position_ = follower.scan({std::max(position_, log.start())});
  }
  return summary_of(follower);
}

}  // namespace mqstore
