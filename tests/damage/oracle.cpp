#include "tests/damage/oracle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace mqstore::damage {
namespace {

std::string text_of(const Place& place) {
  return fmt::format("{:.40}/{}/{}", place.queue.first, place.queue.second, place.offset);
}

/// Offsets of a damaged header may be anything.
bool covers(const Place& place, std::int64_t offset) {
  return place.offset <= offset && place.offset > offset - place.count;
}

/// What the faults have left of one record.
struct Remains {
  bool is_untouched = false;
  /// What it now says of itself, if it is touched and yet can be parsed.
  std::vector<Place> claims;
};

class Oracle {
 public:
  Oracle(const Sample& sample, const Damaged& damaged, const Files& repaired,
         const RepairReport& report)
      : sample_(sample),
        damaged_(damaged),
        report_(report),
        log_(read_log(repaired)),
        queues_(read_queues(repaired, true)) {
    const auto segments = segments_of(repaired);
    log_start_ = segments.empty() ? INT64_MAX : segments.begin()->first;
    for (const RawRecord& record : sample.records) remains_.push_back(remains_of(record));
    for (const LostMessages& lost : report.lost) {
      if (lost.count > 1'000'000) throw Broken("a loss is invented", "of very many messages");
      for (std::int64_t n = 0; n < lost.count; ++n) {
        listed_[{lost.queue.topic, lost.queue.queue_id}].insert(lost.first.value + n);
      }
    }
  }

  std::set<std::string> judge() && {
    check_log();
    check_entries();
    for (const auto& [queue, members] : sample_.queues) {
      for (std::size_t index = 0; index < members.size(); ++index) check_message(members, index);
    }
    for (const auto& [queue, offsets] : listed_) {
      for (const std::int64_t offset : offsets) check_invented_loss({queue, offset});
    }
    return std::move(exceptions_);
  }

 private:
  using Members = std::vector<std::pair<std::size_t, Place>>;

  [[nodiscard]] Remains remains_of(const RawRecord& record) const {
    const std::int64_t within = record.at % sample_.segment_bytes;
    const auto file = damaged_.readable.find(sample_.segments.at(record.at - within));
    if (file == damaged_.readable.end() || within >= std::ssize(*file->second)) return {};
    const auto rest = std::string_view(*file->second).substr(static_cast<std::size_t>(within));
    if (rest.starts_with(record.bytes)) return {true};
    const auto parsed = parse_record(rest, record.at);
    return {false, parsed ? parsed->places() : std::vector<Place>()};
  }

  [[nodiscard]] const RawRecord* repaired_at(std::int64_t at) const {
    const auto found = std::partition_point(log_.begin(), log_.end(),
                                            [at](const RawRecord& one) { return one.at < at; });
    return found != log_.end() && found->at == at ? &*found : nullptr;
  }

  /// Null if a stand-in or filler has taken its place, or the log ends before it.
  [[nodiscard]] const RawRecord* survivor_of(std::size_t number) const {
    const RawRecord* record = repaired_at(sample_.records[number].at);
    return record != nullptr && !record->is_from_repair() ? record : nullptr;
  }

  static const RawEntry* entry_in(const RawQueues& queues, const Place& place) {
    const auto queue = queues.find(place.queue);
    if (queue == queues.end()) return nullptr;
    const auto entry = queue->second.find(place.offset);
    return entry != queue->second.end() ? &entry->second : nullptr;
  }

  [[nodiscard]] bool is_served(std::size_t number, const Place& place) const {
    const RawEntry* entry = entry_in(queues_, place);
    return entry != nullptr && entry->at == sample_.records[number].at &&
           survivor_of(number) != nullptr;
  }

  /// Whether the damaged store still had the right entry.
  bool had_entry(std::size_t number, const Place& place) {
    if (!queues_before_) queues_before_ = read_queues(damaged_.readable, false);
    const RawEntry* entry = entry_in(*queues_before_, place);
    const RawRecord& record = sample_.records[number];
    return entry != nullptr && *entry == RawEntry{record.at, std::ssize(record.bytes), place.count};
  }

  [[nodiscard]] bool is_named(std::size_t number) const {
    const std::string words = fmt::format("record at log offset {} ", sample_.records[number].at);
    return std::any_of(report_.actions.begin(), report_.actions.end(), [&](const auto& action) {
      return action.message.find(words) != std::string::npos;
    });
  }

  /// Whether its segment has another name, and the log that is left starts beyond a gap after it.
  [[nodiscard]] bool is_like_old_backup(const RawRecord& record) const {
    const std::int64_t start = record.at - record.at % sample_.segment_bytes;
    return start + sample_.segment_bytes < log_start_ && log_start_ != INT64_MAX &&
           damaged_.files.contains(sample_.segments.at(start) + ".bak") &&
           !damaged_.files.contains(sample_.segments.at(start)) &&
           !damaged_.readable.contains(sample_.segments.at(start + sample_.segment_bytes));
  }

  void check_log() {
    for (std::size_t number = 0; number < remains_.size(); ++number) {
      const RawRecord& record = sample_.records[number];
      const RawRecord* now = survivor_of(number);
      const std::string at = std::to_string(record.at);
      if (now != nullptr && now->bytes == record.bytes) continue;
      if (remains_[number].is_untouched && is_like_old_backup(record)) {
        except("a spare file before a lost segment is the same as a backup of an expired one");
        continue;
      }
      if (remains_[number].is_untouched) {
        throw Broken(
            now != nullptr ? "an untouched record is rewritten" : "an untouched record is gone",
            at);
      }
      if (now == nullptr) continue;
      if (!now->has_right_body_crc()) throw Broken("a damaged body is left", at);
      const std::vector<Place> places = now->places();
      const bool had_queue = !record.places().empty();
      if (had_queue && !places.empty() && !is_served(number, places[0]) && !is_named(number)) {
        throw Broken("a whole record is in no queue, and is not named", at);
      }
    }
  }

  void check_entries() const {
    for (const auto& [queue, entries] : queues_) {
      for (const auto& [offset, entry] : entries) {
        if (entry.at < log_start_) continue;
        const RawRecord* record = repaired_at(entry.at);
        if (record == nullptr || std::ssize(record->bytes) != entry.size) {
          throw Broken("an entry leads to no record", text_of({queue, offset}));
        }
      }
    }
  }

  /// Whether another record has come to claim this place, and has been given it.
  [[nodiscard]] bool has_twin(const Place& place) const {
    for (std::size_t number = 0; number < remains_.size(); ++number) {
      const RawRecord* now = remains_[number].is_untouched ? nullptr : survivor_of(number);
      for (const Place& claim : now != nullptr ? now->places() : std::vector<Place>()) {
        if (claim.queue == place.queue && is_served(number, claim) &&
            (covers(claim, place.offset) || covers(place, claim.offset))) {
          return true;
        }
      }
    }
    return false;
  }

  /// Whether a falsified record has been given an offset that is out of order with this one.
  [[nodiscard]] bool is_contradicted(std::size_t own, const Place& place) const {
    for (std::size_t number = 0; number < remains_.size(); ++number) {
      const RawRecord* now = remains_[number].is_untouched ? nullptr : survivor_of(number);
      for (const Place& claim : now != nullptr ? now->places() : std::vector<Place>()) {
        if (claim.queue == place.queue && is_served(number, claim) &&
            (number < own) != (claim.offset < place.offset)) {
          return true;
        }
      }
    }
    return false;
  }

  /// Whether anything in the damaged store shows that the queue had this message, or one further
  /// out.
  bool has_trace(std::span<const std::pair<std::size_t, Place>> outwards) {
    return std::any_of(outwards.begin(), outwards.end(), [this](const auto& member) {
      return is_served(member.first, member.second) || had_entry(member.first, member.second);
    });
  }

  void check_message(const Members& members, std::size_t index) {
    const auto& [number, place] = members[index];
    std::int64_t listed = 0;
    if (const auto offsets = listed_.find(place.queue); offsets != listed_.end()) {
      for (std::int64_t n = 0; n < place.count; ++n) {
        listed += static_cast<std::int64_t>(offsets->second.erase(place.offset + n));
      }
    }
    if (is_served(number, place)) {
      if (listed == 0) return;
      const std::vector<Place> now = survivor_of(number)->places();
      if (std::find(now.begin(), now.end(), place) == now.end()) {
        return except("a batch's count is falsified, and its last messages are listed as lost");
      }
      throw Broken("a message that is there is listed as lost", text_of(place));
    }
    const bool is_taken = !had_entry(number, place) && has_twin(place);
    if (remains_[number].is_untouched && !is_like_old_backup(sample_.records[number])) {
      if (is_taken && is_named(number)) {
        return except("two records claim one offset, and the untouched one is set aside and named");
      }
      if (!had_entry(number, place) && is_named(number) && is_contradicted(number, place)) {
        return except("two records are out of order, and the untouched one is set aside and named");
      }
      throw Broken("an untouched record is not at its queue offset", text_of(place));
    }
    if (listed == place.count) return;
    if (is_taken) return except("a falsified record takes the offset of a lost one");
    const std::span all(members);
    if (!has_trace(all.subspan(index)))
      return except("no later record or entry shows a loss at a queue's end");
    if (sample_.records[number].at < log_start_) {
      return except("a lost first segment is the same as an expired one");
    }
    if (log_start_ > 0 && !has_trace(all.first(index + 1))) {
      return except("no earlier record or entry shows a loss at the head of an expired queue");
    }
    throw Broken("a lost message is not listed", text_of(place));
  }

  /// The sample has no such message. A falsified header that could be right may imply it.
  void check_invented_loss(const Place& place) {
    for (std::size_t number = 0; number < remains_.size(); ++number) {
      if (remains_[number].is_untouched) continue;
      const RawRecord* now = survivor_of(number);
      const std::vector<Place> truth = sample_.records[number].places();
      for (const Place& claim : now != nullptr ? now->places() : remains_[number].claims) {
        if (claim.queue != place.queue || std::count(truth.begin(), truth.end(), claim) > 0)
          continue;
        if (now != nullptr ? is_served(number, claim) : covers(claim, place.offset)) {
          return except("a falsified header could be right, and implies losses");
        }
      }
    }
    throw Broken("a loss is invented", text_of(place));
  }

  void except(const char* what) { exceptions_.insert(what); }

  const Sample& sample_;
  const Damaged& damaged_;
  const RepairReport& report_;
  std::vector<RawRecord> log_;
  RawQueues queues_;
  std::int64_t log_start_ = 0;
  std::optional<RawQueues> queues_before_;
  std::vector<Remains> remains_;
  std::map<Queue, std::set<std::int64_t>> listed_;  ///< Those not yet matched with a message.
  std::set<std::string> exceptions_;
};

}  // namespace

std::set<std::string> judge_repair(const Sample& sample, const Damaged& damaged,
                                   const Files& repaired, const RepairReport& report) {
  return Oracle(sample, damaged, repaired, report).judge();
}

}  // namespace mqstore::damage
