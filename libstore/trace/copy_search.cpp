#include "libstore/trace/copy_search.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "formats/dispatch_facts.hpp"
#include "formats/host.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/pending/due_times.hpp"
#include "libstore/search/message_hashes.hpp"
#include "libstore/search/store_names.hpp"
#include "libstore/trace/client_reports.hpp"
#include "libstore/trace/lookalikes.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kKeptBytes = 16 * kMiB, kMostOtherIds = 100'000;

struct FoundCopy {
  MessageCopy copy;
  Lookalike likeness;
  std::uint64_t content = 0;
  std::string id, tags, keys;
  bool is_whole_batch = false;
};

std::size_t bytes_of(const FoundCopy& found) {
  std::size_t bytes = sizeof found + found.id.size() + found.tags.size() + found.keys.size() +
                      found.copy.bound_for.size() + found.likeness.topic.size();
  for (const PlaceInQueue& place : found.copy.places) {
    bytes += sizeof place + place.queue.topic.size();
  }
  return bytes;
}

std::size_t bytes_of(const ClientReport& report) {
  const TraceEntry& entry = report.entry;
  return sizeof report + entry.group.size() + entry.topic.size() + entry.msg_id.size() +
         entry.keys.size() + entry.request.size() + entry.decision.size();
}

/// Keeps the items that were added last, up to kKeptBytes.
template <typename Item>
struct NewestItems {
  void add(Item item) {
    bytes += bytes_of(items.emplace_back(std::move(item)));
    for (; bytes > kKeptBytes && items.size() > 1; items.pop_front()) {
      bytes -= bytes_of(items.front());
      has_dropped = true;
    }
  }

  std::deque<Item> items;
  std::size_t bytes = 0;
  bool has_dropped = false;
};

/// Its UNIQ_KEY, else its offset message id.
std::string id_of_record(const RecordView& record) {
  const std::string_view key = find_property(record.properties(), property::kUniqueKey);
  return key.empty() ? offset_msg_id_of(record) : std::string(key);
}

MessageCopy describe_copy(const RecordView& record, const Settings& settings) {
  using Kind = MessageCopy::Kind;
  const auto value = [&](std::string_view name) {
    return find_property(record.properties(), name);
  };
  const DispatchProperties properties(record.properties());
  const std::string_view topic = record.topic(), real_topic = value(property::kRealTopic);
  MessageCopy copy{.at = record.log_offset(),
                   .time = record.store_timestamp(),
                   .places = {{{std::string(topic), record.queue_id()}, record.queue_offset()}},
                   .offsets_taken = offsets_taken(record.sys_flag(), properties),
                   .reconsume_times = record.reconsume_times()};
  if (!record.is_queued()) {
    copy.kind = record.is_rollback() ? Kind::rollback : Kind::prepared;
  } else if (const auto parked = as_parked(record, settings)) {
    copy.kind = parked->kind == Pending::Kind::delay   ? Kind::delay
                : parked->kind == Pending::Kind::timer ? Kind::timer
                                                       : Kind::half;
    copy.due = parked->due;
  } else if (topic == topic_name::kRocksDbHalf && !real_topic.empty()) {
    copy.kind = Kind::half;
  } else if (topic == topic_name::kCheckedTooOften && !real_topic.empty()) {
    copy.kind = Kind::given_up;
  } else {
    for_each_fan_out(record, properties, [&](auto name, std::int32_t id, QueueOffset offset) {
      copy.places.push_back({{std::string(name), id}, offset});
    });
  }
  const bool is_held = copy.kind != Kind::queued && record.is_queued();
  copy.bound_for = is_held ? real_topic : topic;
  copy.is_commit = (record.sys_flag() & sys_flag::kTransactionMask) == sys_flag::kCommit;
  copy.is_pop_retry =
      !value(property::kFirstPopTime).empty() && topic.starts_with(topic_name::kRetryPrefix);
  copy.is_written_again =
      !value(copy.kind == Kind::timer ? property::kTimerRolls : property::kCheckTimes).empty();
  return copy;
}

/// The topic in the name of a pop consumer's retry topic; the name itself if nothing tells.
std::string topic_in_retry_name(std::string_view name, const ConsumerOffsets* offsets) {
  const auto pop = split_pop_retry_name(name, [offsets](const PopRetryName& parts) {
    return offsets != nullptr && offsets->by_group().contains(parts.group) &&
           offsets->topics_of(parts.group).contains(std::string(parts.topic));
  });
  return std::string(pop ? pop->topic : name);
}

std::string_view group_of_copy(const MessageCopy& copy, std::string_view topic) {
  if (!is_retry_topic(copy.bound_for)) return {};
  const std::string_view group = copy.is_pop_retry ? group_of_pop_retry(copy.bound_for, topic) : "";
  return group.empty() ? without_retry_prefix(copy.bound_for) : group;
}

class CopySearch {
 public:
  CopySearch(const CommitLog& log, const TraceQuery& query, const ConsumerOffsets* offsets,
             DamageReport& damage, FoundMessages& result)
      : log_(log), query_(query), offsets_(offsets), damage_(damage), result_(result) {}

  void find_records() {
    key_ = query_.id.empty() ? query_.key : query_.id;
    if (const auto at = offset_in_id(query_.id)) {
      const RecordView* record = records_.at(*at);
      if (record != nullptr && has_offset_id(*record, query_.id)) {
        if (record->is_from_repair()) return;
        start_from(*record);
      }
    }
    look_up_key();
    const std::string capitals = id_in_capitals(query_.id);
    if (named_ || capitals == query_.id || !copies_.items.empty() || !members_.items.empty())
      return;
    key_ = capitals;
    look_up_key();
  }

  void look_up_key() {
    look_up({.key = key_}, {}, copies_);
    if (const QueueScope scope = scope_of_batches(); scope.topics && !key_.empty() && !named_) {
      look_up({.key = key_, .unpack = true}, scope, members_);
    }
  }

  void make_messages() {
    std::unordered_set<std::int64_t> unpacked;
    for (const FoundCopy& member : members_.items) unpacked.insert(member.copy.at.value);
    std::unordered_map<std::uint64_t, std::vector<const FoundCopy*>> by_content;
    for (const auto* list : {&copies_, &members_}) {
      for (const FoundCopy& found : list->items) {
        if (found.is_whole_batch && unpacked.contains(found.copy.at.value)) continue;
        by_content[found.content].push_back(&found);
      }
    }
    for (auto& [content, all] : by_content) add_messages(all);
    keep_newest_messages();
    for (MessageHistory& message : result_.messages) {
      message.shares_id = message.shares_id || messages_by_id_[message.id] > 1 ||
                          ids_in_other_topics_.contains(hash_of_text(message.id));
      take_due_times_from_queues(message);
    }
    result_.has_dropped_records |= copies_.has_dropped || members_.has_dropped;
    result_.has_more |= copies_.has_dropped || members_.has_dropped;
    result_.is_only_mentioned = is_mentioned_ && by_content.empty() && ids_in_other_topics_.empty();
  }

  void add_reports() {
    add_client_reports(reports_.items, result_);
    result_.has_dropped_records |= reports_.has_dropped;
  }

 private:
  /// Chooses what to look up for the record that an offset message id names.
  void start_from(const RecordView& record) {
    named_ = record.log_offset();
    named_id_hash_ = id_hash_of(record);
    key_.clear();
    if (record.is_rollback()) return;  // A look-up by key leaves it out.
    for_each_key(DispatchProperties(record.properties()), [&](std::string_view key) {
      if (key_.empty()) key_ = key;
    });
  }

  /// The index has only the outside of an inner batch, so the topics that have those are read.
  [[nodiscard]] QueueScope scope_of_batches() const {
    const Store& store = log_.store();
    if (store.is_bare_log()) return {};
    QueueScope::Topics topics;
    for (const std::string& topic : batch_topics(store)) {
      if (query_.topic.empty() || topic == query_.topic) topics.try_emplace(topic);
    }
    return topics.empty() ? QueueScope{} : QueueScope{.topics = std::move(topics)};
  }

  void look_up(const Selection& selection, const QueueScope& scope, NewestItems<FoundCopy>& found) {
    Search search(log_, selection, scope, damage_);
    // Without a key, every record is offered.
    const auto is_wanted = [this](const RecordView& record) {
      return !key_.empty() || id_hash_of(record) == named_id_hash_;
    };
    const SelectionSummary summary = for_each_wanted(search, is_wanted, [&](const Match& match) {
      if (!selection.unpack || is_in_batch(match.record())) take(match, found);
      return true;
    });
    result_.until = std::min(result_.until, search.position());
    result_.undecodable_bodies += summary.undecodable_bodies;
  }

  bool is_in_batch(const RecordView& unpacked) {
    const RecordView* stored = records_.at(unpacked.log_offset());
    return stored != nullptr &&
           (stored->sys_flag() & ~unpacked.sys_flag() & sys_flag::kInnerBatch) != 0;
  }

  void take(const Match& match, NewestItems<FoundCopy>& found) {
    const RecordView& record = match.record();
    const DispatchProperties properties(record.properties());
    if (cancelled_id(record) || record.topic() == topic_name::kRocksDbHalfOp) {
      is_mentioned_ = true;
      return;
    }
    if (properties.unique_key != key_ && record.log_offset() != named_ &&
        is_trace_record(record.topic(), match.body())) {
      take_reports(match);
      return;
    }
    if (!query_.id.empty() &&
        (named_ ? id_hash_of(record) != named_id_hash_ : properties.unique_key != key_)) {
      return;
    }
    FoundCopy one{describe_copy(record, log_.store().settings()),
                  Lookalike(record),
                  0,
                  id_of_record(record),
                  std::string(properties.tags),
                  std::string(properties.keys),
                  (record.sys_flag() & sys_flag::kInnerBatch) != 0};
    if (!may_be_of_topic(one)) {
      if (ids_in_other_topics_.size() < kMostOtherIds) {
        ids_in_other_topics_.insert(hash_of_text(one.id));
      }
      return;
    }
    one.content = content_hash_of(record);
    found.add(std::move(one));
  }

  /// A light queue's name is only in the copy that reaches the topic, so all may lead to it.
  [[nodiscard]] bool may_be_of_topic(const FoundCopy& one) const {
    const std::string& topic = one.likeness.topic;
    return query_.topic.empty() || is_lmq(query_.topic) || topic == query_.topic ||
           !group_of_pop_retry(topic, query_.topic).empty();
  }

  void take_reports(const Match& match) {
    is_mentioned_ = true;
    result_.unread_trace_entries += for_each_report_on(
        key_, match, [this](ClientReport report) { reports_.add(std::move(report)); });
  }

  /// `all` have the same content.
  void add_messages(std::vector<const FoundCopy*>& all) {
    std::stable_sort(all.begin(), all.end(),
                     [](const auto* a, const auto* b) { return a->copy.at < b->copy.at; });
    if (all.size() > kMostLookalikes) {
      all.erase(all.begin(), all.end() - kMostLookalikes);
      result_.has_dropped_records = result_.has_more = true;
    }
    std::vector<Lookalike> lookalikes;
    lookalikes.reserve(all.size());
    for (const FoundCopy* found : all) lookalikes.push_back(found->likeness);
    const std::vector<LookalikeSet> firsts = find_firsts(lookalikes);
    for (std::size_t first = 0; first < all.size(); ++first) {
      if (!firsts[first][first]) continue;
      const FoundCopy& head = *all[first];
      MessageHistory message{head.id, head.likeness.topic, head.tags, head.keys};
      if (is_retry_topic(message.topic)) {
        message.topic = topic_in_retry_name(message.topic, offsets_);
      }
      for (std::size_t number = first; number < all.size(); ++number) {
        if (!firsts[number][first]) continue;
        MessageCopy& copy = message.copies.emplace_back(all[number]->copy);
        copy.group = group_of_copy(copy, message.topic);
        copy.is_shared = firsts[number].count() > 1;
      }
      ++messages_by_id_[message.id];
      if (is_asked_for(message)) result_.messages.push_back(std::move(message));
      if (std::ssize(result_.messages) / 2 > query_.last) keep_newest_messages();
    }
  }

  [[nodiscard]] bool is_asked_for(const MessageHistory& message) const {
    bool is_named = !named_, is_in_topic = query_.topic.empty() || message.topic == query_.topic;
    for (const MessageCopy& copy : message.copies) {
      is_named = is_named || copy.at == named_;
      for (const PlaceInQueue& place : copy.places) {
        is_in_topic = is_in_topic || (is_lmq(query_.topic) && place.queue.topic == query_.topic);
      }
    }
    return is_named && is_in_topic;
  }

  void keep_newest_messages() {
    std::vector<MessageHistory>& messages = result_.messages;
    std::sort(messages.begin(), messages.end(), [](const auto& a, const auto& b) {
      const MessageCopy &x = a.copies.front(), &y = b.copies.front();
      return std::pair(x.at, x.places.front().offset) < std::pair(y.at, y.places.front().offset);
    });
    if (std::ssize(messages) <= query_.last) return;
    messages.erase(messages.begin(), messages.end() - query_.last);
    result_.has_more = true;
  }

  void take_due_times_from_queues(MessageHistory& message) {
    for (MessageCopy& copy : message.copies) {
      if (copy.kind != MessageCopy::Kind::delay) continue;
      const RecordView* record = records_.at(copy.at);
      if (record == nullptr) continue;
      const auto due = due_times_.of(*record);
      if (due) copy.due = due;
    }
  }

  const CommitLog& log_;
  const TraceQuery& query_;
  const ConsumerOffsets* offsets_;
  DamageReport& damage_;
  FoundMessages& result_;
  RecordReader records_{log_};
  DueTimes due_times_{log_.store()};

  std::string key_;                 ///< Empty if the named record has neither id nor key.
  std::optional<LogOffset> named_;  ///< By an offset message id.
  std::uint64_t named_id_hash_ = 0;
  NewestItems<FoundCopy> copies_, members_;
  NewestItems<ClientReport> reports_;
  std::unordered_map<std::string, int> messages_by_id_;
  std::unordered_set<std::uint64_t> ids_in_other_topics_;
  bool is_mentioned_ = false;
};

}  // namespace

FoundMessages::FoundMessages(const CommitLog& log, const TraceQuery& query,
                             const ConsumerOffsets* offsets, DamageReport& damage) {
  CopySearch search(log, query, offsets, damage, *this);
  search.find_records();
  search.make_messages();
  search.add_reports();
}

SelectionSummary for_each_wanted(Search& search, std::function<bool(const RecordView&)> is_wanted,
                                 std::function<bool(const Match&)> visit) {
  Output output = search.one_by_one(std::move(visit));
  output.format = [copy = output.format, wants = std::move(is_wanted)](const Match& match,
                                                                       Buffer& out) {
    if (wants(match.record())) copy(match, out);
  };
  return search.run(output);
}

}  // namespace mqstore
