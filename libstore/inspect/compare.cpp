#include "mqstore/compare.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "libstore/config/checkpoint.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/inspect/consumption.hpp"
#include "libstore/inspect/group_offsets.hpp"
#include "libstore/inspect/log_difference.hpp"
#include "libstore/inspect/misplaced_messages.hpp"
#include "libstore/inspect/moved_messages.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queues_end.hpp"
#include "libstore/search/stored_message.hpp"

// What it means where both logs are intact and differ:
//
// | Replication | A fork                                        | Otherwise                       |
// |-------------|-----------------------------------------------|---------------------------------|
// | plain       | unless only a record is altered               | disputed: one of them is wrong  |
// | controller  | above the common point; so is a tail that the | the same                        |
// |             |   replica with the older epoch has there      |                                 |
// | DLedger     | as plain, unless the entries have one term    | the same                        |
namespace mqstore {
namespace {

using OffsetTable = Comparison::OffsetTable;
using Replication = Comparison::Replication;

/// Beyond this many on one side, the rest are not sought elsewhere in the other log. What lies
/// before the other's start takes only half, so that it leaves room for a fork.
constexpr std::size_t kMostRemembered = 2'000'000;

struct UnmatchedCounts {
  std::int64_t all = 0, unconsumed = 0, waiting = 0, without_group = 0;
  std::int64_t before_other = 0, unconsumed_before_other = 0, after_other = 0;
  std::int64_t shared_history = 0;  ///< Before the common point, or else before any fork.

  void add(const Unmatched& one, std::int64_t by) {
    using State = Consumption::State;
    const std::int64_t open = one.state == State::done ? 0 : by;
    all += by;
    unconsumed += open;
    if (one.state == State::waiting) waiting += by;
    if (one.state == State::no_group) without_group += by;
    if (one.place == Unmatched::Place::after_other) after_other += by;
    if (one.place != Unmatched::Place::before_other) return;
    before_other += by;
    unconsumed_before_other += open;
  }
};

/// Of the DLedger entry that starts at `at`, if one does.
std::optional<std::int64_t> term_at(const CommitLog& log, LogOffset at) {
  RecordReader reader(log);
  const std::string_view entry = reader.bytes_from(at);
  if (!dledger::entry_size(entry, at)) return std::nullopt;
  return load_be<std::int64_t>(&entry[dledger::kTermAt]);
}

/// One of the two stores, and what is found out about it.
struct ComparedReplica {
  ComparedReplica(const Path& path, const StoreOptions& options)
      : store(path, options, Store::Access::read_log),
        role(role_of(store)),
        epochs(role == StoreRole::controlled ? read_epochs(store).epochs() : Epochs()),
        offsets(store.is_bare_log() ? std::nullopt : ConsumerOffsets::if_readable(store)),
        log(store),
        side{log.start(), find_end_of_log(log)} {
    side.is_live = store.is_live();
    side.offset_table = offset_table();
    leave_out_leftovers();
  }

  [[nodiscard]] OffsetTable offset_table() const {
    if (store.is_bare_log()) return OffsetTable::bare_log;
    if (!offsets) return OffsetTable::unreadable;
    if (offsets->source() == ConfigFile::Source::absent) return OffsetTable::absent;
    if (offsets->source() == ConfigFile::Source::backup) return OffsetTable::backup;
    return store.has_rocksdb_config() ? OffsetTable::rocksdb : OffsetTable::file;
  }
  [[nodiscard]] const ConsumerOffsets* saved_offsets() const {
    return offsets && side.offset_table != OffsetTable::absent ? &*offsets : nullptr;
  }

  /// A broker that cuts its log for a new master zeroes nothing. So above the confirm offset, what
  /// looks like damage may be the log's end: if all that follows is older than the newest epoch,
  /// or if nothing intact follows and the broker stopped cleanly just there.
  void leave_out_leftovers() {
    const auto confirmed = epochs.size() > 1 ? confirm_offset(store) : std::nullopt;
    if (!confirmed) return;
    // After a crash the confirm offset is an old one, and may lie inside a record.
    const LogOffset from = std::max(*confirmed, epochs.back().start);
    Scanner scanner(log, std::max(from - kSmallLogBytes, epochs.back().start));
    if (scanner.position() > epochs.back().start && !scanner.seek()) return;
    const Damage& damage = scanner.damage();
    auto step = scanner.next();
    while (step == Scanner::Step::record ||
           (step == Scanner::Step::damage && damage.begin < from)) {
      step = scanner.next();
    }
    if (step != Scanner::Step::damage || damage.has_read_error) return;
    const auto first = probe(log, epochs.back().start), last = probe_last(log);
    side.has_leftovers =
        damage.is_torn_tail
            ? damage.begin == *confirmed && !has_abort_marker(store)
            : first && last && first->position < damage.begin && last->time < first->time;
    if (side.has_leftovers) side.log_end = damage.begin;
  }

  /// Its newest epoch or term; 0 if it has none.
  [[nodiscard]] std::int64_t newest_leadership() const {
    if (!epochs.empty()) return epochs.back().number;
    const auto last = role == StoreRole::dledger ? probe_last(log) : std::nullopt;
    return last ? term_at(log, frame_start(log, last->position)).value_or(0) : 0;
  }

  void note(const std::optional<Damage>& damage) {
    if (!damage || std::exchange(last_damage, damage->begin) == damage->begin) return;
    store.warn(describe(*damage, log));
    ++side.damaged_places;
    misplaced.value().search({damage->begin, damage->end});
    side.has_read_errors |= damage->has_read_error;
  }

  /// The logs can be compared whatever has become of the queues.
  [[nodiscard]] LogOffset queued_end() const try {
    return store.is_bare_log() ? log.start() : end_of_queues(store, log.start());
  } catch (const Error& error) {
    store.warn(error.what());
    return log.start();
  }

  void count_uncommitted() {
    const LogOffset committed = committed_end(store);
    if (committed == kNoLimit) return;
    side.committed_end = committed;
    Scanner scanner(log, committed);
    for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
      if (step == Scanner::Step::record) ++side.uncommitted;
    }
  }

  void note_forked_times() {
    if (!stretch_times) return;
    forked_times = {forked_times.value_or(*stretch_times).first, stretch_times->second};
  }

  void take_examples(std::size_t most) {
    RecordReader records(log);
    for (const Unmatched& one : remembered) {
      if (side.examples.size() == most) break;
      if (const RecordView* record = records.at(one.offset)) {
        side.examples.push_back(to_message(*record, ""));
      }
    }
    records.confirm();
  }

  // In this order, so that beside a live broker no offset is ahead of the log.
  const Store store;
  const StoreRole role;
  const Epochs epochs;
  const std::optional<ConsumerOffsets> offsets;
  const CommitLog log;
  Comparison::Side side;

  std::optional<Consumption> consumption;
  std::optional<MisplacedMessages> misplaced;
  std::optional<LogOffset> last_damage;
  std::vector<Unmatched> remembered;
  std::optional<LogOffset> last_not_remembered;
  /// With the messages of the stretch that has yet to be judged, and without them.
  UnmatchedCounts counts, judged;
  std::size_t remembered_judged = 0;
  /// The store times of the first and the last message: in that stretch, and in all forked ones.
  std::optional<std::pair<Timestamp, Timestamp>> stretch_times, forked_times;
};

std::vector<Comparison::OffsetDifference> offset_differences(const ConsumerOffsets& a,
                                                             const ConsumerOffsets& b) {
  std::map<std::pair<std::string, QueueKey>, Comparison::OffsetDifference> sorted;
  const auto compare = [&](const std::string& group, const QueueKey& queue,
                           QueueOffset /*offset*/) {
    const auto from_a = a.find(group, queue), from_b = b.find(group, queue);
    if (from_a != from_b) sorted[{group, queue}] = {group, queue, from_a, from_b};
  };
  for_each_offset(a, {}, compare);
  for_each_offset(b, {}, compare);
  std::vector<Comparison::OffsetDifference> differences;
  differences.reserve(sorted.size());
  for (auto& entry : sorted) differences.push_back(std::move(entry.second));
  return differences;
}

class StoreComparer {
 public:
  StoreComparer(const Path& a, const Path& b, const StoreOptions& options)
      : a_(a, options), b_(b, options) {}

  Comparison run(std::size_t max_examples) && {
    find_roles();
    compare_logs();
    find_later_writer();
    pair_moved_messages();
    if (a_.offsets && b_.offsets) result_.offsets = offset_differences(*a_.offsets, *b_.offsets);
    result_.a = finish(a_, max_examples);
    result_.b = finish(b_, max_examples);
    return std::move(result_);
  }

 private:
  void find_roles() {
    const auto is_any = [this](StoreRole role) { return a_.role == role || b_.role == role; };
    if (is_any(StoreRole::dledger)) result_.replication = Replication::dledger;
    if (is_any(StoreRole::controlled)) result_.replication = Replication::controller;
    result_.common_point = common_point(a_.epochs, a_.side.log_end, b_.epochs, b_.side.log_end);
    const std::int64_t of_a = a_.newest_leadership(), of_b = b_.newest_leadership();
    const bool both_tell = of_a > 0 && of_b > 0;
    a_.side.is_master =
        both_tell ? of_a > of_b : b_.role == StoreRole::slave && a_.role == StoreRole::plain;
    b_.side.is_master =
        both_tell ? of_b > of_a : a_.role == StoreRole::slave && b_.role == StoreRole::plain;
  }

  /// Only a master stores messages. Logs with no start in common may not be replicas at all.
  void find_later_writer() {
    if (a_.side.is_master || b_.side.is_master || !a_.forked_times || !b_.forked_times ||
        result_.fork_offset <= std::max(a_.side.log_start, b_.side.log_start)) {
      return;
    }
    a_.side.is_master = a_.forked_times->first > b_.forked_times->second;
    b_.side.is_master = !a_.side.is_master && b_.forked_times->first > a_.forked_times->second;
    result_.master_is_by_time = a_.side.is_master || b_.side.is_master;
  }

  void compare_logs() {
    const ConsumerOffsets *of_a = a_.saved_offsets(), *of_b = b_.saved_offsets();
    a_.consumption.emplace(a_.store, of_a != nullptr ? of_a : of_b);
    b_.consumption.emplace(b_.store, of_b != nullptr ? of_b : of_a);
    a_.misplaced.emplace(a_.log, b_.log).search_strays();
    b_.misplaced.emplace(b_.log, a_.log).search_strays();
    const auto end_of = [](const Comparison::Side& side) {
      return side.has_leftovers ? side.log_end : kNoLimit;
    };
    const DifferenceOptions options{
        .checks_equal_bytes = true,
        .progress = Progress::report,
        .on_message = [this](const RecordView& record,
                             bool is_a) { add(record, is_a ? a_ : b_, (is_a ? b_ : a_).side); },
        .end_here = end_of(a_.side),
        .end_there = end_of(b_.side)};
    for_each_difference(a_.log, b_.log, options, [this](const LogDifference& stretch) {
      judge(stretch);
      return true;
    });
  }

  void add(const RecordView& record, ComparedReplica& own, const Comparison::Side& other) {
    using Place = Unmatched::Place;
    const LogOffset at = record.log_offset();
    const Place place = at < other.log_start  ? Place::before_other
                        : at >= other.log_end ? Place::after_other
                                              : Place::within_other;
    const bool is_head = place == Place::before_other;
    if (!is_head) note_difference(at);
    Unmatched one{at, own.consumption.value().of(record), place};
    own.counts.add(one, 1);
    const Timestamp time = record.store_timestamp();
    own.stretch_times = {own.stretch_times ? own.stretch_times->first : time, time};
    if (at < end_of_shared_history()) ++own.counts.shared_history;
    if (own.remembered.size() >= kMostRemembered / (is_head ? 2 : 1)) {
      own.last_not_remembered = at;
      return;
    }
    one.identify(record);
    own.remembered.push_back(one);
  }

  [[nodiscard]] LogOffset end_of_shared_history() const {
    return result_.common_point.value_or(result_.fork_offset.value_or(kNoLimit));
  }

  void note_difference(LogOffset at) {
    if (!result_.first_difference) result_.first_difference = at;
  }

  void judge(const LogDifference& stretch) {
    using Content = LogDifference::Content;
    using Kind = LogDifference::Kind;
    a_.note(stretch.here.damage);
    b_.note(stretch.there.damage);
    a_.side.erased += stretch.here.erased;
    b_.side.erased += stretch.there.erased;
    const bool is_damage = stretch.here.damage || stretch.there.damage;
    const bool has_messages =
        stretch.here.content == Content::intact || stretch.there.content == Content::intact;
    const bool has_stand_ins =
        stretch.here.content == Content::stand_ins || stretch.there.content == Content::stand_ins;
    const auto& damage = stretch.here.damage ? stretch.here.damage : stretch.there.damage;
    if (stretch.end > std::max(a_.side.log_start, b_.side.log_start) &&
        (!is_damage || has_stand_ins)) {
      note_difference(stretch.begin);
    }
    if (!has_messages &&
        (stretch.kind == Kind::damaged_in_both || stretch.kind == Kind::stand_ins_in_both ||
         (is_damage && (has_stand_ins || !damage->is_torn_tail)))) {
      ++result_.lost_in_both;
    }

    if (!result_.fork_offset && is_fork(stretch)) {
      result_.fork_offset = result_.common_point.value_or(stretch.begin);
      for (ComparedReplica* replica : {&a_, &b_}) {
        if (!result_.common_point) replica->counts.shared_history = replica->judged.shared_history;
      }
    }
    const bool is_altered = stretch.kind == Kind::altered;
    const bool is_forked = result_.fork_offset && stretch.begin >= *result_.fork_offset;
    if (is_altered || (stretch.kind == Kind::fork && !is_forked)) {
      ++result_.disputed_places;
      if (!result_.first_disputed) result_.first_disputed = stretch.begin;
    }
    if (is_altered) result_.stored_differently += stretch.here.messages;
    for (ComparedReplica* replica : {&a_, &b_}) {
      if (is_altered) {
        replica->counts = replica->judged;
        replica->remembered.resize(replica->remembered_judged);
      }
      if (stretch.kind == Kind::fork) replica->note_forked_times();
      replica->stretch_times.reset();
      replica->judged = replica->counts;
      replica->remembered_judged = replica->remembered.size();
    }
  }

  [[nodiscard]] bool is_fork(const LogDifference& stretch) const {
    using Kind = LogDifference::Kind;
    if (result_.common_point) {
      const auto is_cut = [](const LogDifference::Side& part, const ComparedReplica& other) {
        return other.side.is_master && part.content == LogDifference::Content::intact;
      };
      return stretch.end > *result_.common_point &&
             (stretch.kind == Kind::fork || is_cut(stretch.here, b_) || is_cut(stretch.there, a_));
    }
    if (stretch.kind != Kind::fork) return false;
    if (result_.replication != Replication::dledger) return true;
    // A leader writes each entry once, so one term cannot have two histories. Logs that differ
    // from their first entry on are of different groups.
    const auto term = term_at(a_.log, stretch.begin);
    return !term || term != term_at(b_.log, stretch.begin) ||
           (stretch.begin == std::max(a_.side.log_start, b_.side.log_start) &&
            stretch.here.messages > 1);
  }

  /// A message that both have, though in different places, is not only in one of them. Within one
  /// history, two such records are two messages: a broker writes a half message again and again.
  /// Logs that do not overlap show no fork. They are taken for two histories only if one has
  /// nothing of its own, as a copy of an expired log has not.
  void pair_moved_messages() {
    const auto fork = result_.fork_offset;
    if (!fork && Comparison{a_.side, b_.side}.overlap()) return;
    const bool share_history = fork > std::max(a_.side.log_start, b_.side.log_start);
    const LogOffset from = share_history ? fork.value_or(LogOffset{}) : LogOffset{};
    const auto candidates = [from](ComparedReplica& replica) {
      auto& all = replica.remembered;
      const auto first = std::partition_point(all.begin(), all.end(),
                                              [from](auto& one) { return one.offset < from; });
      return UnmatchedOfLog{replica.log, {first, all.end()}};
    };
    const auto has_left_out = [from](const ComparedReplica& replica) {
      return replica.last_not_remembered >= from &&
             replica.counts.all > std::ssize(replica.remembered);
    };
    const auto has_any = [&](ComparedReplica& replica) {
      return has_left_out(replica) || !candidates(replica).messages.empty();
    };
    result_.is_pairing_incomplete =
        (has_left_out(a_) && has_any(b_)) || (has_left_out(b_) && has_any(a_));
    pair_moved(candidates(a_), candidates(b_));

    const auto is_paired = [](const Unmatched& one) { return one.is_paired; };
    const std::int64_t pairs = std::count_if(a_.remembered.begin(), a_.remembered.end(), is_paired);
    if (!fork && pairs < std::min(std::ssize(a_.remembered), std::ssize(b_.remembered))) return;
    result_.stored_differently += pairs;
    for (ComparedReplica* replica : {&a_, &b_}) {
      for (const Unmatched& one : replica->remembered) {
        if (!one.is_paired) continue;
        replica->counts.add(one, -1);
        if (one.offset < end_of_shared_history()) --replica->counts.shared_history;
      }
      std::erase_if(replica->remembered, is_paired);
    }
  }

  Comparison::Side finish(ComparedReplica& replica, std::size_t max_examples) {
    replica.take_examples(max_examples);
    replica.count_uncommitted();
    Comparison::Side& side = replica.side;
    const UnmatchedCounts& counts = replica.counts;
    side.only_here = counts.all;
    side.before_other = counts.before_other;
    side.after_other = result_.fork_offset ? 0 : counts.after_other;
    side.forked = result_.fork_offset ? counts.all - counts.shared_history : 0;
    side.unconsumed = counts.unconsumed;
    side.waiting = counts.waiting;
    side.without_group = counts.without_group;
    side.unconsumed_before_other = counts.unconsumed_before_other;
    side.misplaced = replica.misplaced.value().count();
    side.has_read_errors |=
        replica.store.has_read_errors() || replica.misplaced.value().has_read_errors();
    side.is_live |= replica.store.is_live();
    side.has_queues_ahead =
        !side.is_live && replica.queued_end() > std::max(a_.side.log_end, b_.side.log_end);
    return std::move(side);
  }

  ComparedReplica a_, b_;
  Comparison result_;
};

}  // namespace

Comparison compare_stores(const std::filesystem::path& a, const std::filesystem::path& b,
                          std::size_t max_examples, const StoreOptions& options) {
  return StoreComparer(a, b, options).run(max_examples);
}

}  // namespace mqstore
