#include "libstore/pending/pending.hpp"

#include <algorithm>
#include <unordered_map>

#include "formats/dispatch_facts.hpp"
#include "formats/message_identity.hpp"
#include "formats/text.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/config_file.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/pending/due_times.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/search.hpp"
#include "libstore/timer/timer_history.hpp"

namespace mqstore {
namespace {

using Parked = PendingMessages::Parked;
using Kind = Pending::Kind;

using property::kTimerCancels, property::kTimerDue;

/// How far the broker had got with its parked messages when it last saved. What a file cannot tell
/// is left at the start, which only means that more messages must be checked against the log.
struct SavedPositions {
  /// The next offset to deliver, by queue id of the schedule topic.
  std::map<std::int32_t, QueueOffset> delays;
  /// The next half message to be checked back.
  QueueOffset half_offset;
  /// Whether `delays` was saved after the last delivery.
  bool delays_are_exact = false;
};

SavedPositions read_positions(const Store& store) {
  SavedPositions saved;
  if (store.is_bare_log()) return saved;

  if (const auto catalog = QueueCatalog::if_readable(store);
      catalog && catalog->kind_of(topic_name::kRocksDbHalf)) {
    store.warn("half messages whose state the broker keeps in RocksDB are left out");
  }

  const ConfigFile delays(store, kDelayFile);
  saved.delays = read_delay_positions(store);
  saved.delays_are_exact = delays.source() == ConfigFile::Source::file && !has_abort_marker(store);

  if (const auto offsets = ConsumerOffsets::if_readable(store, {std::string(kTransactionGroup)})) {
    saved.half_offset = offsets->find(kTransactionGroup, {std::string(topic_name::kHalf), 0})
                            .value_or(QueueOffset{});
  }
  return saved;
}

QueueScope scope_of(std::initializer_list<std::string_view> topics) {
  QueueScope scope{.topics = QueueScope::Topics(), .queued_only = true};
  for (const std::string_view topic : topics) scope.topics->try_emplace(std::string(topic));
  return scope;
}

/// Collects what the broker's positions leave open, then drops what the log shows to be done.
class PendingFinder {
 public:
  PendingFinder(const CommitLog& log, bool scan_only, DamageReport& damage)
      : log_(log), selection_{.scan = scan_only}, damage_(damage) {}

  LogOffset collect() {
    const SavedPositions saved = read_positions(log_.store());
    QueueScope scope = scope_of({topic_name::kSchedule, topic_name::kTimer, topic_name::kHalf});
    scope.topics->find(topic_name::kSchedule)->second = saved.delays;
    scope.topics->find(topic_name::kHalf)->second[0] = saved.half_offset;
    const Timestamp newest = probe_last(log_).value_or(Probe{}).time;
    Search search(log_, selection_, std::move(scope), damage_);
    search.for_each([&](const Match& match) {
      note(match.record(), saved, newest);
      return true;
    });
    keep_newest_copies();
    is_done_.resize(parked_.size());
    examined_until_ = search.position();
    return search.position();
  }

  /// An op record names half messages by queue offset, and may name any copy.
  void mark_resolved_halves() {
    if (!has_halves_) return;
    std::unordered_map<std::int64_t, std::size_t> open_copies;
    std::unordered_map<std::size_t, std::int64_t> newest_copies;
    Search(log_, selection_, scope_of({topic_name::kHalf, topic_name::kHalfOp}), damage_)
        .for_each([&](const Match& match) {
          const RecordView& record = match.record();
          if (const auto half = as_parked(record, log_.store().settings())) {
            const auto index = index_of(identity_of(record, half->real_topic));
            if (!index) return true;
            open_copies[record.queue_offset().value] = *index;
            newest_copies[*index] = record.queue_offset().value;
          } else {
            for_each_resolved_half(record, [&](QueueOffset resolved) {
              const auto copy = open_copies.find(resolved.value);
              if (copy == open_copies.end()) return;
              // A repair's op record may close an old copy of a transaction that is still open.
              if (!record.is_from_repair() || copy->first == newest_copies[copy->second]) {
                is_done_[copy->second] = true;
              }
            });
          }
          return true;
        });
  }

  /// Delivery, commit and giving up each leave a later copy in the log.
  void mark_delivered() {
    if (first_possible_copy_ == kNoLimit) return;
    Search search(log_, selection_, {}, damage_);
    search.start_at(first_possible_copy_);
    const auto note_copy = [this](const Match& match, Buffer& out) {
      const RecordView& record = match.record();
      const std::uint64_t identity =
          identity_of(record, record.topic() == topic_name::kCheckedTooOften
                                  ? find_property(record.properties(), property::kRealTopic)
                                  : record.topic());
      const auto index = index_of(identity);
      if (index && parked_[*index].offset < record.log_offset()) {
        store_be<std::uint64_t>(out.extend(sizeof(std::uint64_t)), *index);
      }
    };
    search.run({note_copy, [this](std::string_view indexes) {
                  for (; !indexes.empty(); indexes.remove_prefix(sizeof(std::uint64_t))) {
                    is_done_[load_be<std::uint64_t>(indexes.data())] = true;
                  }
                  return true;
                }});
  }

  std::deque<Parked> take_pending() {
    drop_done();
    if (first_timer_ != kNoLimit) {
      TimerHistory timers(log_, {first_timer_, examined_until_}, TimerFiles(log_.store()));
      for (; !timers.records.empty(); timers.records.pop_front()) {
        const TimerRecord& timer = timers.records.front();
        if (timer.is_to_be_delivered()) parked_.push_back({timer.at, timer.due});
      }
    }
    std::sort(parked_.begin(), parked_.end(),
              [](const Parked& a, const Parked& b) { return a.offset < b.offset; });
    return std::move(parked_);
  }

 private:
  void note(const RecordView& record, const SavedPositions& saved, Timestamp newest) {
    if (record.topic() == topic_name::kTimer) {
      first_timer_ = std::min(first_timer_, record.log_offset());
      return;
    }
    const auto parked = as_parked(record, log_.store().settings());
    if (!parked) return;
    Timestamp due = parked->due.value_or(0);
    bool may_be_delivered = true;
    if (parked->kind == Kind::delay) {
      if (!selection_.scan) due = due_times_.of(record).value_or(due);
      may_be_delivered = !saved.delays_are_exact || due <= newest;
    } else {
      has_halves_ = true;
    }
    if (may_be_delivered) first_possible_copy_ = std::min(first_possible_copy_, record.end());
    parked_.push_back({record.log_offset(), due, identity_of(record, parked->real_topic)});
  }

  // A check-back writes a half message again. Only those have no due time.
  void keep_newest_copies() {
    std::sort(parked_.begin(), parked_.end(), [](const Parked& a, const Parked& b) {
      return a.identity != b.identity ? a.identity < b.identity : a.offset > b.offset;
    });
    const auto same = [](const Parked& a, const Parked& b) {
      return a.identity == b.identity && a.due == 0;
    };
    parked_.erase(std::unique(parked_.begin(), parked_.end(), same), parked_.end());
  }

  void drop_done() {
    std::optional<std::uint64_t> done;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < parked_.size(); ++i) {
      if (is_done_[i]) done = parked_[i].identity;
      if (parked_[i].identity != done) parked_[kept++] = parked_[i];
    }
    parked_.resize(kept);
  }

  [[nodiscard]] std::optional<std::size_t> index_of(std::uint64_t identity) const {
    const auto found = std::partition_point(
        parked_.begin(), parked_.end(), [&](const Parked& one) { return one.identity < identity; });
    if (found == parked_.end() || found->identity != identity) return std::nullopt;
    return found - parked_.begin();
  }

  const CommitLog& log_;
  const Selection selection_;
  DamageReport& damage_;
  DueTimes due_times_{log_.store()};
  std::deque<Parked> parked_;
  std::vector<bool> is_done_;  ///< By index in `parked_`; only for the first of each identity.
  LogOffset first_possible_copy_ = kNoLimit, first_timer_ = kNoLimit, examined_until_;
  bool has_halves_ = false;
};

}  // namespace

std::optional<Pending> as_parked(const RecordView& record, const Settings& settings) {
  if (record.is_from_repair()) return std::nullopt;
  const std::string_view topic = record.topic(), properties = record.properties();
  Pending parked;
  if (topic == topic_name::kSchedule) {
    parked.due =
        due_time_of(record, find_property(properties, property::kDelay), settings.delays_ms)
            .value_or(record.store_timestamp());
  } else if (topic == topic_name::kTimer && find_property(properties, kTimerCancels).empty()) {
    parked.kind = Kind::timer;
    parked.due = parse_decimal(find_property(properties, kTimerDue)).value_or(0);
  } else if (topic == topic_name::kHalf) {
    parked.kind = Kind::half;
  } else {
    return std::nullopt;
  }
  parked.real_topic = find_property(properties, property::kRealTopic);
  parked.real_queue_id =
      parse_decimal<std::int32_t>(find_property(properties, property::kRealQueueId)).value_or(0);
  return parked.real_topic.empty() ? std::nullopt : std::optional(parked);
}

void for_each_resolved_half(const RecordView& op, const std::function<void(QueueOffset)>& visit) {
  if (find_property(op.properties(), property::kTags) != "d") return;
  for_each_piece(op.body(), ',', [&](std::string_view number) {
    if (const auto offset = parse_decimal(number)) visit({*offset});
  });
}

PendingMessages::PendingMessages(const CommitLog& log, bool scan_only, DamageReport& damage)
    : log_(log) {
  PendingFinder finder(log, scan_only, damage);
  examined_until_ = finder.collect();
  finder.mark_resolved_halves();
  finder.mark_delivered();
  parked_ = finder.take_pending();
}

std::optional<Pending> PendingMessages::find(const RecordView& record) const {
  std::optional<Pending> pending = as_parked(record, log_.store().settings());
  if (!pending || record.log_offset() >= examined_until_) return pending;
  const auto found = first_from(record.log_offset());
  if (found == parked_.end() || found->offset != record.log_offset()) return std::nullopt;
  if (pending->due) pending->due = found->due;
  return pending;
}

std::deque<Parked>::const_iterator PendingMessages::first_from(LogOffset offset) const {
  return std::partition_point(parked_.begin(), parked_.end(),
                              [&](const Parked& one) { return one.offset < offset; });
}

std::vector<LogOffset> PendingMessages::offsets(LogRange range, std::size_t most) const {
  std::vector<LogOffset> offsets;
  auto one = first_from(range.from);
  offsets.reserve(std::min<std::size_t>(most, parked_.end() - one));
  for (; one != parked_.end() && one->offset < range.until && offsets.size() < most; ++one) {
    offsets.push_back(one->offset);
  }
  return offsets;
}

}  // namespace mqstore
