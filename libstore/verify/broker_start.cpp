#include "libstore/verify/broker_start.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/dledger.hpp"
#include "formats/hashes.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/verify/conf_check.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

constexpr std::size_t kFilesAfterCleanStop = 3, kMostFilesRecovered = 10;

/// Where a queue's entries reach in the log, as the recovery of that queue sees it.
LogOffset reach_of(const QueueVerdict& verdict) {
  const ConsumeQueue& queue = Reconciliation::files_of(*verdict.queue);
  const auto& members = queue.files().members();
  if (members.empty()) return {-1};
  std::int64_t slot = queue.end_slot() - 1;
  if (verdict.wrong > 0) {
    const auto& third_last =
        members[members.size() - std::min(members.size(), kFilesAfterCleanStop)];
    slot = third_last.start / entry_bytes(queue.kind());
  }
  LogOffset reach{-1};
  QueueCursor cursor(queue);
  for (; slot < queue.end_slot(); slot = queue.next_stored_slot(slot + 1)) {
    const QueueEntry entry = cursor.at(slot);
    if (!entry.is_written()) break;
    reach = std::min(entry.log_offset, kNoLimit - entry.size) + entry.size;
  }
  return reach;
}

class BrokerStart {
 public:
  BrokerStart(const Survey& survey, BrokerVersion version)
      : survey_(survey), facts_(survey.facts), version_(version), reader_(survey.log) {
    for (const Segment& segment : survey.log.segments()) loaded_.push_back(&segment);
    restart_.forecast.broker_version = version.text();
    restart_.unreadable = static_cast<std::uint8_t>((version.reads_v2() ? 0 : kV2) |
                                                    (version.reads_ipv6() ? 0 : kIpv6) |
                                                    (demands_property_crc() ? kNoPropertyCrc : 0));
  }

  Restart run(LogOffset queues_reach) && {
    const ConfEffect conf = effect_of_conf(survey_, version_);
    if (!conf.obstacle.empty()) refuse(conf.obstacle);
    load_config();
    load_files();
    if (!loaded_.empty()) recover(queues_reach);
    if (conf.misses_log && restart_.forecast.starts && facts_.messages > 0) {
      restart_.forecast.cuts_at = facts_.start;
      restart_.forecast.discards_messages = facts_.messages;
    }
    return restart_;
  }

 private:
  struct Cut {
    LogOffset at;
    std::int64_t messages_before = 0;
  };

  [[nodiscard]] bool demands_property_crc() const {
    return version_.knows_property_crc() && survey_.store.settings().require_property_crc;
  }

  void refuse(std::string obstacle) {
    if (!std::exchange(restart_.forecast.starts, false)) return;
    restart_.forecast.obstacle = std::move(obstacle);
  }

  void load_config() {
    for (const TableFault& table : survey_.config.tables) {
      if (table.stops_broker && (table.is_read_by_4x || version_.is_5x())) {
        refuse(fmt::format("it can read neither config/{} nor its .bak", table.name));
      }
    }
    for (const TopicFault& topic : survey_.config.topics) {
      const bool is_unlisted_batch =
          topic.kind == TopicFault::Kind::unlisted && topic.queue_kind == QueueKind::batch;
      if (version_.is_5x() && (topic.kind == TopicFault::Kind::wrong_type || is_unlisted_batch)) {
        refuse(fmt::format("topics.json does not give {} the type that its queues have",
                           printable(topic.topic)));
      }
    }
  }

  void load_files() {
    for (const FileFault& fault : survey_.file_faults) {
      if (fault.kind == FileFault::Kind::surplus ||
          (fault.is_directory && version_.skips_subdirectories()) ||
          (fault.queue != nullptr && fault.queue->is_batch && !version_.is_5x())) {
        continue;
      }
      const bool is_stray = fault.kind == FileFault::Kind::stray;
      const bool has_other_size = !is_stray || fault.bytes != survey_.segment_bytes;
      if ((fault.bytes == 0 && fault.sorts_last && version_.deletes_empty_last_file()) ||
          (has_other_size && version_.loads_what_it_can())) {
        std::erase_if(loaded_, [&](const Segment* segment) {
          return fault.queue == nullptr && segment->path.filename() >= fault.path.filename();
        });
      } else {
        refuse(fmt::format(
            fmt::runtime(is_stray ? "{} does not belong there" : "{} has the wrong size"),
            printable(fault.path.native())));
      }
    }
  }

  /// A broker checks less than the scanner: not a record's own offset, nor how it ends.
  [[nodiscard]] bool accepts(std::string_view rest, RecordView& record) const {
    if (record.parse(rest) != Defect::none || has_unreadable_number(record) ||
        (RecordNote(record).traits & restart_.unreadable) != 0) {
      return false;
    }
    if (!demands_property_crc()) {
      return record.body().empty() || masked_crc32(record.body()) == record.body_crc();
    }
    return record.check(rest, record.log_offset()) == Defect::none;
  }

  [[nodiscard]] bool is_recovery_point(const Segment& segment, LogOffset queues_reach) {
    const Checkpoint& checkpoint = survey_.checkpoint;
    const std::string_view head = reader_.bytes_from(segment.start);
    if (version_.recovers_ten_files_at_most()) {
      RecordView first;
      if (!accepts(head, first) || first.store_timestamp() == 0) return false;
      if (!survey_.has_abort) return first.log_offset() <= queues_reach;
      if (version_.recovers_from_checkpoint_offset()) {
        return checkpoint.last_dispatched.value > 0
                   ? first.log_offset() <= checkpoint.last_dispatched
                   : first.store_timestamp() <= checkpoint.queue_time;
      }
    }
    if (!survey_.has_abort) return segment.start <= queues_reach;
    if (head.size() < kMinBytes) return false;
    const auto magic = load_be<std::uint32_t>(&head[kMagicAt]);
    const auto time =
        load_be<Timestamp>(&head[store_time_at(load_be<std::int32_t>(&head[kSysFlagAt]))]);
    const Timestamp flushed = std::max(std::min(checkpoint.log_time, checkpoint.queue_time),
                                       Checkpoint::kRecoveryMarginMs);
    return (magic == kMagicV1 || (magic == kMagicV2 && version_.reads_v2())) && time != 0 &&
           time <= flushed - Checkpoint::kRecoveryMarginMs;
  }

  [[nodiscard]] const Segment& first_recovered(LogOffset queues_reach) {
    const auto from_end = [this](std::size_t count) {
      return loaded_.size() - std::min(loaded_.size(), count);
    };
    if (loaded_.back()->is_dledger || (!survey_.has_abort && !version_.recovers_from_queues())) {
      return *loaded_[from_end(kFilesAfterCleanStop)];
    }
    const std::size_t oldest =
        version_.recovers_ten_files_at_most() ? from_end(kMostFilesRecovered) : 0;
    std::size_t index = loaded_.size() - 1;
    while (index > oldest && !is_recovery_point(*loaded_[index], queues_reach)) --index;
    return *loaded_[index];
  }

  /// How far recovery moves from `at` in one step; nothing if it stops there.
  [[nodiscard]] std::optional<LogOffset> step_from(LogOffset at) {
    const Segment* segment = survey_.log.segment_at_or_after(at);
    if (segment == nullptr) return std::nullopt;
    if (segment->start > at) return segment->start;
    const std::string_view rest = reader_.bytes_from(at);
    if (rest.size() < kBlankBytes) return std::nullopt;
    const auto first = load_be<std::int32_t>(rest.data());
    const auto second = load_be<std::int32_t>(&rest[kMagicAt]);
    if (segment->is_dledger) {
      if (first == dledger::kBlankMagic) return segment->end;
      const auto size = dledger::entry_size(rest, at);
      return size ? std::optional(at + *size) : std::nullopt;
    }
    if (static_cast<std::uint32_t>(second) == kBlankMagic) {
      const bool fits = first <= std::ssize(rest) || !version_.recovers_from_queues();
      return fits ? std::optional(segment->end) : std::nullopt;
    }
    RecordView record;
    return accepts(rest, record) ? std::optional(at + record.size()) : std::nullopt;
  }

  /// The first place before the log's end that recovery does not get past.
  [[nodiscard]] std::optional<Cut> find_cut(LogOffset from) {
    const auto& firsts = facts_.first_with_traits;
    const auto foreign =
        std::find_if(firsts.begin(), firsts.end(), [&](const FirstWithTraits& one) {
          return one.at >= from && (one.traits & restart_.unreadable) != 0;
        });
    const bool meets_foreign = foreign != firsts.end();
    for (const DamagedSpan& span :
         facts_.spans_between(from, meets_foreign ? foreign->at : kNoLimit)) {
      for (from = std::max(from, span.begin); from < span.end;) {
        const auto next = step_from(from);
        if (!next) return Cut{from, span.messages_before};
        from = *next;
      }
    }
    if (meets_foreign) return Cut{foreign->at, foreign->messages_before};
    // A broker takes records that are not in their place, and cuts where they end.
    if (misplaced_messages_from(facts_.end) == 0) return std::nullopt;
    from = std::max(from, facts_.end);
    while (const auto next = step_from(from)) from = *next;
    return Cut{from, facts_.messages};
  }

  /// The messages that lie at or after `at` and belong elsewhere.
  [[nodiscard]] std::int64_t misplaced_messages_from(LogOffset at) const {
    std::int64_t messages = 0;
    for (const Placement::Move& move : survey_.placement.moves) {
      if (move.found_at >= at) messages += move.messages;
    }
    return messages;
  }

  void recover(LogOffset queues_reach) {
    const Segment& first = first_recovered(queues_reach);
    const bool is_dledger = loaded_.back()->is_dledger;
    if (survey_.has_abort && !is_dledger) restart_.dispatches_from = first.start;
    if (!version_.is_5x() || is_dledger) {
      restart_.dispatches_from = std::min(restart_.dispatches_from, queues_reach);
    }

    const auto cut = restart_.forecast.starts ? find_cut(first.start) : std::nullopt;
    if (!cut || cut->at >= loaded_.back()->end) return;
    const std::int64_t discarded =
        facts_.messages - cut->messages_before + misplaced_messages_from(cut->at);
    if (discarded == 0) return;
    if (is_dledger && loaded_.back()->start - cut->at > survey_.segment_bytes) {
      return refuse("DLedger finds damage more than one file before its last");
    }
    restart_.forecast.cuts_at = cut->at;
    restart_.forecast.discards_messages = discarded;
  }

  const Survey& survey_;
  const LogFacts& facts_;
  BrokerVersion version_;
  RecordReader reader_;
  std::vector<const Segment*> loaded_;
  Restart restart_;
};

}  // namespace

Restart predict_restart(const Survey& survey, std::span<const BrokerVersion> versions) {
  LogOffset queues_reach = survey.catalog ? LogOffset{-1} : survey.facts.end;
  for (const QueueVerdict& queue : survey.queues) {
    queues_reach = std::max(queues_reach, reach_of(queue));
  }
  const auto harm = [](const Restart& one) {
    return std::pair(one.forecast.discards_messages, !one.forecast.starts);
  };
  Restart worst = BrokerStart(survey, versions.front()).run(queues_reach);
  for (const BrokerVersion version : versions.subspan(1)) {
    const Restart other = BrokerStart(survey, version).run(queues_reach);
    worst.unreadable |= other.unreadable;
    if (harm(other) > harm(worst)) worst.forecast = other.forecast;
    worst.dispatches_from = std::max(worst.dispatches_from, other.dispatches_from);
  }
  return worst;
}

std::vector<BrokerVersion> possible_writers(const Survey& survey) {
  const Store& store = survey.store;
  const auto has = [&](const char* name) { return io::is_present(store.root() / name); };
  if (has("rocksdbstore")) return {{5, 5, 0}};
  std::vector<BrokerVersion> versions{{5, 3, 1}, {5, 3, 3}, {5, 5, 0}};
  const bool needs_5x = (survey.facts.traits & kV2) != 0 || survey.facts.has_property_crc ||
                        store.has_rocksdb_queues() || store.has_rocksdb_config() ||
                        has("batchconsumequeue") || has("compaction") || has("timerwheel");
  if (needs_5x) return versions;
  if (store.settings().has_old_size_keys && (survey.facts.traits & kIpv6) == 0) return {{4, 5, 1}};
  // A 5.x broker always leaves one of those marks, whereas mqstore writes for any broker.
  const bool ours = io::is_present(store.settings_path());
  if (!ours && has("checkpoint")) versions.clear();
  versions.insert(versions.begin(), {4, 9, 8});
  return versions;
}

}  // namespace mqstore
