#include "libstore/verify/lost_messages.hpp"

#include <algorithm>

#include "formats/hashes.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/timer/timer_files.hpp"

namespace mqstore {
namespace {

/// Messages beyond this many get only the time window of their hole.
constexpr std::int64_t kMostExamined = 100'000;

/// A property in what is left of a record. Its lengths may be gone, so this searches from its end.
std::string_view remaining_property(std::string_view record, std::string_view name) {
  record.remove_prefix(record.size() - std::min(record.size(), kMaxPropertiesBytes + 2));
  const std::size_t at = record.rfind(std::string(name) + kNameEnd);
  if (at == std::string_view::npos || at < 2) return {};
  const bool is_first = load_be<std::uint16_t>(&record[at - 2]) == record.size() - at;
  if (!is_first && record[at - 1] != kValueEnd) return {};
  std::string_view rest = record.substr(at + name.size() + 1);
  const std::string_view value = take_until(rest, kValueEnd);
  return is_utf8(value) && value.find('\0') == std::string_view::npos ? value : "";
}

struct LostTimer {
  LogOffset at;
  std::string topic;
};

/// In log order. A unit has only the hash of the topic, so that must be of just one known topic.
std::vector<LostTimer> topics_of_lost_timers(const Reconciliation& reconciled) {
  std::map<std::int32_t, std::string_view> by_hash;
  const auto know = [&](std::string_view topic) {
    const auto known = by_hash.try_emplace(java_hash(topic), topic).first;
    if (known->second != topic) known->second = {};
  };
  for (const auto& listed : reconciled.topics.topics()) know(listed.first);
  for (const QueueVerdict& queue : reconciled.queues) know(queue.key().topic);

  std::map<LogOffset, std::int32_t> hashes;
  const TimerFiles files(reconciled.store);
  for (const auto& file : files.log().members()) {
    files.for_each_unit(file, [&](std::int64_t /*position*/, const TimerUnit& unit) {
      if (unit.record >= reconciled.facts.end ||
          !reconciled.facts.spans_between(unit.record, unit.record + 1).empty()) {
        hashes[unit.record] = unit.topic_hash;
      }
    });
  }
  std::vector<LostTimer> timers;
  timers.reserve(hashes.size());
  for (const auto& [at, hash] : hashes) timers.push_back({at, std::string(by_hash[hash])});
  return timers;
}

class LossExaminer {
 public:
  explicit LossExaminer(const Reconciliation& reconciled)
      : reconciled_(reconciled), records_(reconciled.log) {}

  void add(const LostMessages& lost) {
    const QueueVerdict& queue = *find_verdict(std::span(reconciled_.queues), lost.queue);
    const auto hole = std::find_if(queue.holes.begin(), queue.holes.end(),
                                   [&](const Hole& one) { return one.first == lost.first; });
    const LogRange whole = hole != queue.holes.end() ? LogRange{hole->after, hole->before}
                           : queue.lost_at_tail > 0  ? LogRange{reconciled_.facts.end}
                                                     : LogRange{queue.last_record};
    const QueueOffset end = lost.first + lost.count;
    for (QueueOffset offset = lost.first; offset < end;) {
      LostMessages part{lost.queue, offset, end - offset};
      LogRange place = whole;
      if (++examined_ <= kMostExamined) {
        const QueueEntry entry = queue.stored().entry(queue.stored().slot_of(offset));
        const bool is_known = entry.is_written() && !entry.is_blank() && entry.batch_size > 0 &&
                              entry.queue_offset == offset && entry.log_offset >= whole.from &&
                              entry.log_offset < whole.until;
        part.count = is_known ? std::min<std::int64_t>(entry.batch_size, part.count) : 1;
        if (is_known) place = {entry.log_offset, entry.log_offset + 1};
        read_remains(is_known ? records_.bytes_from(entry.log_offset).substr(0, entry.size)
                              : record_with_header(part, whole),
                     part);
      }
      if (lost.queue.topic == topic_name::kTimer && part.count == 1 && part.real_topic.empty()) {
        part.real_topic = topic_of_timer(place, offset - lost.first, lost.count);
      }
      set_window(place, part);
      offset = offset + part.count;
      append(std::move(part));
    }
  }

  std::vector<LostMessages> all;

 private:
  /// The damaged record that names this queue offset, among those that begin a damaged span.
  std::string_view record_with_header(const LostMessages& lost, LogRange place) {
    const auto spans = reconciled_.facts.spans_between(place.from, place.until);
    const auto& tail = reconciled_.facts.torn_tail;
    RecordView record;
    if ((!spans.empty() || tail) &&
        record.parse(records_.bytes_from(record_start(
            reconciled_.log, spans.empty() ? tail->begin : spans.front().begin))) == Defect::none &&
        record.queue_offset() == lost.first && record.queue_id() == lost.queue.queue_id &&
        record.topic() == lost.queue.topic) {
      return record.bytes();
    }
    return {};
  }

  static void read_remains(std::string_view record, LostMessages& lost) {
    for (std::string_view keys = remaining_property(record, property::kKeys); !keys.empty();) {
      if (const std::string_view key = take_until(keys, ' '); !key.empty())
        lost.keys.emplace_back(key);
    }
    lost.msg_id = remaining_property(record, property::kUniqueKey);
    if (is_system_topic(lost.queue.topic)) {
      lost.real_topic = remaining_property(record, property::kRealTopic);
    } else if (is_retry_topic(lost.queue.topic)) {
      lost.real_topic = remaining_property(record, "RETRY_TOPIC");
    }
  }

  /// What the timer log says of the timer at `place`, or else of number `nth` of the `count` there.
  std::string topic_of_timer(LogRange place, std::int64_t nth, std::int64_t count) {
    if (!timer_topics_) timer_topics_ = topics_of_lost_timers(reconciled_);
    const auto by_offset = [](const LostTimer& one, LogOffset at) { return one.at < at; };
    const auto& timers = *timer_topics_;
    const auto first = std::lower_bound(timers.begin(), timers.end(), place.from, by_offset);
    const auto found = std::lower_bound(first, timers.end(), place.until, by_offset) - first;
    if (found == 1 && place.until == place.from + 1) return first->topic;
    return found == count ? first[nth].topic : "";
  }

  /// From the intact records on both sides of the damage in `place`.
  void set_window(LogRange place, LostMessages& lost) {
    const LogFacts& facts = reconciled_.facts;
    const auto spans = facts.spans_between(place.from, place.until);
    if (spans.empty()) {
      const RecordView* before = place.from < facts.end ? records_.at(place.from) : nullptr;
      if (before != nullptr) lost.stored_from = before->store_timestamp();
      if (place.from >= facts.end && facts.last) lost.stored_from = facts.last->time;
      const RecordView* after = place.until < facts.end ? records_.at(place.until) : nullptr;
      if (after != nullptr) lost.stored_until = after->store_timestamp();
      return;
    }
    if (spans.front().begin > facts.start) lost.stored_from = spans.front().time;
    const RecordView* next = records_.at(record_start(reconciled_.log, spans.back().end));
    if (next != nullptr) lost.stored_until = next->store_timestamp();
  }

  void append(LostMessages part) {
    const auto facts_of = [](const LostMessages& one) {
      return std::tie(one.queue, one.stored_from, one.stored_until, one.real_topic, one.msg_id,
                      one.keys);
    };
    if (!all.empty() && all.back().first + all.back().count == part.first &&
        facts_of(all.back()) == facts_of(part)) {
      all.back().count += part.count;
    } else {
      all.push_back(std::move(part));
    }
  }

  const Reconciliation& reconciled_;
  RecordReader records_;
  std::optional<std::vector<LostTimer>> timer_topics_;
  std::int64_t examined_ = 0;
};

}  // namespace

std::vector<LostMessages> describe_lost(const Reconciliation& reconciled) {
  LossExaminer examiner(reconciled);
  for (const LostMessages& lost : reconciled.lost()) examiner.add(lost);
  return std::move(examiner.all);
}

}  // namespace mqstore
