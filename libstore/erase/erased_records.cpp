#include "libstore/erase/erased_records.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "formats/batch_body.hpp"
#include "formats/dispatch_facts.hpp"
#include "formats/failure.hpp"
#include "formats/trace_record.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/search/message_hashes.hpp"
#include "libstore/search/search.hpp"
#include "libstore/search/store_names.hpp"
#include "libstore/trace/lookalikes.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

using Reason = ErasedRecord::Reason;
using IdHashes = std::unordered_set<std::uint64_t>;

std::string_view value_in(const RecordView& record, std::string_view name) {
  return find_property(record.properties(), name);
}

/// Without one of these, other messages would be delivered twice, or never.
bool is_bookkeeping(const RecordView& record) {
  const std::string_view topic = record.topic();
  return topic == topic_name::kHalfOp || topic == topic_name::kRocksDbHalfOp ||
         is_revive_topic(destination_of(topic, record.properties())) ||
         cancelled_id(record).has_value();
}

/// A trace record holds the ids and keys of the messages that it traces.
bool traces_any(const RecordView& record, const IdHashes& ids) {
  std::string scratch;
  std::string_view rest = plain_or_stored_body(record, scratch);
  if (!is_trace_record(record.topic(), rest)) return false;
  while (!rest.empty()) {
    const std::size_t end = std::min(rest.find_first_of("\x01\x02,"), rest.size() - 1);
    if (ids.contains(hash_of_text(rest.substr(0, end)))) return true;
    rest.remove_prefix(end + 1);
  }
  return false;
}

/// A batch that cannot be unpacked is selected as one message.
std::int64_t count_members(const RecordView& batch) {
  std::string scratch;
  try {
    return std::ssize(decode_batch_body(plain_or_stored_body(batch, scratch)));
  } catch (const Error&) {
    return 1;
  }
}

class CopyFinder {
 public:
  CopyFinder(const CommitLog& log, ErasedRecords& result) : log_(log), result_(result) {}

  void select(Selection selection) {
    selection.scan = selection.unpack = true;
    // Or the same command, run again, would go on to the next messages.
    selection.include_repairs = has_count(selection);
    std::map<LogOffset, std::int32_t> members;
    std::int64_t passed_over = 0;
    const bool has_batches = !batch_topics(log_.store()).empty();
    Search search(log_, selection);
    const SelectionSummary summary = search.for_each([&](const Match& match) {
      if (match.record().is_from_repair()) {
        result_.stand_ins.insert(match.record().log_offset());
      } else if (is_bookkeeping(match.record())) {
        ++passed_over;
      } else {
        ++members[match.record().log_offset()];
      }
      return members.size() + result_.stand_ins.size() <= kMostErasedRecords;
    });
    result_.selected = {summary};
    result_.selected.messages += select_held_messages(selection, members);
    check_erased_count(members.size() + result_.stand_ins.size());
    if (summary.messages == 0 && has_batches && (!selection.key.empty() || !selection.id.empty())) {
      // A batch has an id of its own, which its messages lack.
      selection.unpack = false;
      result_.selected = {Search(log_, selection).for_each([&](const Match& match) {
        members[match.record().log_offset()] = INT32_MAX;
        return true;
      })};
    }
    if (result_.selected.messages == 0) {
      result_.selected.not_found = is_look_up(selection);
    }
    if (passed_over > 0) {
      log_.store().warn(fmt::format(
          "left out {} of the broker's own: other messages depend on op records, pop checkpoints "
          "and cancellations",
          quantity(passed_over, "record")));
    }
    for (const auto& [at, count] : members) add_selected(read(at), count);
  }

  void add_copies(const IdHashes* traced_ids) {
    IdHashes traced;
    if (traced_ids != nullptr) {
      traced = *traced_ids;
      traced.insert(ids_.begin(), ids_.end());
    }
    struct Chunk {
      std::vector<LogOffset> candidates, same_id, traces, ends;
      std::optional<Damage> damage;
    };
    const auto read_chunk = [&](Scanner& scanner, Chunk& chunk) {
      chunk = {};
      for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
        if (step == Scanner::Step::damage) {
          if (!chunk.damage) chunk.damage = scanner.damage();
          continue;
        }
        const RecordView& record = scanner.record();
        if (chunk.ends.empty() || chunk.ends.back() != frame_start(log_, record.log_offset())) {
          chunk.ends.emplace_back();
        }
        chunk.ends.back() = record.end();
        if (record.is_from_repair()) continue;
        if (!traced.empty() && traced.contains(id_hash_of(record))) {
          chunk.same_id.push_back(record.log_offset());
        }
        if (ids_.contains(cancelled_id(record).value_or(id_hash_of(record)))) {
          chunk.candidates.push_back(record.log_offset());
        } else if (!traced.empty() && traces_any(record, traced)) {
          chunk.traces.push_back(record.log_offset());
        }
      }
    };
    const bool may_be_torn = has_abort_marker(log_.store());
    parallel_scan<Chunk>(log_, {log_.start()}, read_chunk, [&](const Chunk& chunk) {
      // Damaged bytes may hold a copy, which a repair from a replica would bring back.
      if (chunk.damage &&
          (!chunk.damage->is_torn_tail || chunk.damage->has_read_error || !may_be_torn)) {
        log_.store().refuse_damage(describe(*chunk.damage, log_));
      }
      for (const LogOffset end : chunk.ends) {
        result_.ends[log_.segment_at_or_after(end - 1)->start] = end;
      }
      for (const LogOffset at : chunk.candidates) add_candidate(read(at));
      for (const LogOffset at : chunk.traces) reasons_.try_emplace(at, Reason::mention);
      result_.same_id.insert(result_.same_id.end(), chunk.same_id.begin(), chunk.same_id.end());
      check_erased_count(std::max(reasons_.size(), result_.same_id.size()));
      return true;
    });
    choose_copies();
    choose_cancellations();
    std::erase_if(result_.same_id, [this](LogOffset at) { return reasons_.contains(at); });
    for (const auto& [at, reason] : reasons_) {
      const RecordView& record = read(at);
      result_.records.push_back(
          {{std::string(record.topic()), record.queue_id()}, record.queue_offset(), at, reason});
    }
  }

 private:
  /// An id hash and a due time: what a cancellation names.
  using TimerName = std::pair<std::uint64_t, std::string>;

  /// The topic's parked, retried and dead messages, of which it may have no record itself.
  std::int64_t select_held_messages(Selection selection,
                                    std::map<LogOffset, std::int32_t>& members) {
    if (selection.topic.empty() || selection.queue_id || selection.from_offset ||
        has_count(selection) || selection.pending || !selection.unconsumed_by.empty()) {
      return 0;
    }
    const NameSet topics = topics_of(selection);
    KnownNames known(log_.store());
    known.topics.insert(topics.begin(), topics.end());
    const auto is_selected = [&](std::string_view topic) {
      const auto pop =
          split_pop_retry_name(topic, [&](const auto& parts) { return known.has(parts); });
      return topics.contains(topic) || (pop && topics.contains(pop->topic));
    };
    selection.topic.clear();
    selection.other_topics.clear();
    const std::size_t before = members.size();
    const auto note = [&is_selected](const Match& match, Buffer& out) {
      const RecordView& record = match.record();
      if ((is_system_topic(record.topic()) || is_retry_topic(record.topic())) &&
          !is_bookkeeping(record) && is_selected(Lookalike(record).topic)) {
        store_be(out.extend(sizeof(LogOffset)), record.log_offset().value);
      }
    };
    Search(log_, selection).run({note, [&members](std::string_view offsets) {
                                   for (; !offsets.empty();
                                        offsets.remove_prefix(sizeof(LogOffset))) {
                                     members.try_emplace({load_be<std::int64_t>(offsets.data())},
                                                         INT32_MAX);
                                   }
                                   return members.size() <= kMostErasedRecords;
                                 }});
    return static_cast<std::int64_t>(members.size() - before);
  }

  const RecordView& read(LogOffset at) {
    const RecordView* record = reader_.at(at);
    if (record == nullptr) {
      log_.store().refuse_damage(
          fmt::format("the record at log offset {} cannot be read", at.value));
    }
    return *record;
  }

  void add_selected(const RecordView& record, std::int32_t members) {
    const std::int32_t all =
        offsets_taken(record.sys_flag(), DispatchProperties(record.properties()));
    if (members < all && members < count_members(record)) {
      fail(
          ErrorKind::bad_input,
          "the record at log offset {0} is an inner batch of {1} messages, of which {2} selected. "
          "It can only be erased as a whole: select it with --at {0}, after saving the others with "
          "'mqstore dump --unpack'",
          record.log_offset().value, all, quantity(members, "is", "are"));
    }
    reasons_[record.log_offset()] = Reason::selected;
    ids_.insert(id_hash_of(record));
    lookalikes_[content_hash_of(record)];
  }

  void add_candidate(const RecordView& record) {
    const std::string due(value_in(record, property::kTimerDue));
    if (const auto target = cancelled_id(record)) {
      cancellations_.emplace_back(record.log_offset(), TimerName{*target, due});
      return;
    }
    if (record.topic() == topic_name::kTimer) {
      timers_[{id_hash_of(record), due}].push_back(record.log_offset());
    }
    const auto alike = lookalikes_.find(content_hash_of(record));
    if (alike == lookalikes_.end()) return;
    alike->second.emplace_back(record);
    check_erased_count(++lookalike_count_);
  }

  void choose_copies() {
    NameList left;
    const auto is_erased = [this](const Lookalike& one) { return reasons_.contains(one.at); };
    for (const auto& [content, all] : lookalikes_) {
      if (std::all_of(all.begin(), all.end(), is_erased)) continue;
      if (all.size() > kMostLookalikes) {
        fail(ErrorKind::bad_input,
             "{} records have the id and content of the one at log offset {}. Among more than {}, "
             "erase cannot tell which are copies of a selected message; select all of them, for "
             "example with only --id",
             all.size(), all.front().at.value, kMostLookalikes);
      }
      const std::vector<LookalikeSet> firsts = find_firsts(all);
      LookalikeSet chosen;
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (firsts[i].count() == 1 && is_erased(all[i])) chosen |= firsts[i];
      }
      for (std::size_t i = 0; i < all.size(); ++i) {
        if ((firsts[i] & ~chosen).none()) {
          reasons_.try_emplace(all[i].at, Reason::copy);
        } else if (!is_erased(all[i])) {
          left.add(std::to_string(all[i].at.value));
        }
      }
    }
    if (left.count() == 0) return;
    log_.store().warn(
        fmt::format("{} the id and content of a selected message, but may have been sent "
                    "separately, and will stay: at log offset {}",
                    quantity(left.count(), "other record has", "other records have"), left.text()));
  }

  void choose_cancellations() {
    const auto is_erased = [this](LogOffset at) { return reasons_.contains(at); };
    for (const auto& [at, name] : cancellations_) {
      const std::vector<LogOffset>& targets = timers_[name];
      if (std::all_of(targets.begin(), targets.end(), is_erased)) reasons_[at] = Reason::mention;
    }
  }

  const CommitLog& log_;
  ErasedRecords& result_;
  RecordReader reader_{log_};
  std::map<LogOffset, Reason> reasons_;
  IdHashes ids_;
  std::unordered_map<std::uint64_t, std::vector<Lookalike>> lookalikes_;  ///< By content hash.
  std::size_t lookalike_count_ = 0;
  std::map<TimerName, std::vector<LogOffset>> timers_;
  std::vector<std::pair<LogOffset, TimerName>> cancellations_;
};

}  // namespace

void check_erased_count(std::size_t records) {
  if (records <= kMostErasedRecords) return;
  fail(ErrorKind::bad_input,
       "that selects more than {} records with their copies; erase them in parts, by time or with "
       "--limit",
       kMostErasedRecords);
}

ErasedRecords::ErasedRecords(const CommitLog& log, const Selection& selection,
                             const IdHashes* traced_ids) {
  CopyFinder finder(log, *this);
  finder.select(selection);
  finder.add_copies(traced_ids);
}

}  // namespace mqstore
