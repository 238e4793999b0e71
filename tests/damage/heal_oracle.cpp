#include "tests/damage/heal_oracle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tests/damage/log_view.hpp"
#include "tests/damage/oracle.hpp"

// The store is the copy that is healed. A source proves a record that the store lacks if:
//
// | Both have the same record | And                                                          |
// |---------------------------|--------------------------------------------------------------|
// | after it                  | nothing more, since a log only grows                         |
// | only before it            | the store has no later record, or has a queue entry for this |
//
// A fork shows itself where a record of it lies on a header of the store, or against a queue entry.
// While it does not, it is as good as the true history.
namespace mqstore::damage {
namespace {

/// Flipped bits change no more than this in one record. More is a torn or overwritten sector.
constexpr std::size_t kMostFlippedBytes = 3;

std::size_t bytes_unlike(std::string_view one, std::string_view other) {
  std::size_t count = std::max(one.size(), other.size());
  for (std::size_t at = 0; at < one.size() && at < other.size(); ++at) {
    count -= one[at] == other[at] ? 1 : 0;
  }
  return count;
}

bool overlap(const RawRecord& one, std::int64_t at, std::int64_t size) {
  return one.at < at + size && at < one.end();
}

bool is_about_source(const Finding& one) { return one.code.starts_with("source"); }

class Evidence {
 public:
  struct Source {
    LogView log;
    std::vector<RawRecord> foreign;  ///< Its intact records of the fork.
    bool shows_fork = false;
  };

  Evidence(const Sample& sample, const Replicas& replicas)
      : store(sample, replicas.copies[0].readable),
        sample_(sample),
        entries_(read_queues(replicas.copies[0].readable, false)) {
    for (std::size_t number = 1; number < replicas.copies.size(); ++number) {
      const Replica& copy = replicas.copies[number];
      Source source{LogView(sample, copy.readable, copy.parts)};
      for (const RawRecord& record : replicas.fork.records) {
        if (source.log.has(record)) source.foreign.push_back(record);
      }
      source.shows_fork = std::any_of(source.foreign.begin(), source.foreign.end(),
                                      [this](const auto& one) { return is_contradicted(one); });
      sources.push_back(std::move(source));
    }
    find_own_history_start();
    if (!replicas.fork.records.empty()) fork_at_ = replicas.fork.records.front().at;
  }

  /// Why the store need not take this record, which a source has. Null if it must.
  [[nodiscard]] const char* doubt_about(const RawRecord& record) const {
    const char* doubt = nullptr;
    for (const Source& source : sources) {
      if (!source.log.has(record)) continue;
      doubt = doubt_about(record, source);
      if (doubt == nullptr) break;
    }
    return doubt;
  }

  [[nodiscard]] bool is_in_a_source(const RawRecord& record) const {
    return std::any_of(sources.begin(), sources.end(),
                       [&](const Source& source) { return source.log.has(record); });
  }

  [[nodiscard]] bool has_entry_for(const RawRecord& record) const {
    const std::vector<Place> places = record.places();
    const auto queue = places.empty() ? entries_.end() : entries_.find(places[0].queue);
    if (queue == entries_.end()) return false;
    const auto entry = queue->second.find(places[0].offset);
    return entry != queue->second.end() && entry->second.at == record.at &&
           entry->second.size == std::ssize(record.bytes);
  }

  [[nodiscard]] bool has_entry_against(const RawRecord& altered, const RawRecord& record) const {
    return altered.places() != record.places() && has_entry_for(record);
  }

  /// Whether a source with the fork has nothing against it, neither from the store nor from a
  /// source that is linked to the store.
  [[nodiscard]] bool passes_for_true(const Source& forked) const {
    const auto is_rival = [&](const Source& other) {
      return std::any_of(sample_.records.begin(), sample_.records.end(), [&](const auto& record) {
        const auto is_against = [&](const RawRecord& foreign) {
          return overlap(foreign, record.at, std::ssize(record.bytes));
        };
        return std::any_of(forked.foreign.begin(), forked.foreign.end(), is_against) &&
               other.log.has(record) && shares(other, 0, INT64_MAX);
      });
    };
    return !forked.shows_fork && std::none_of(sources.begin(), sources.end(), is_rival);
  }

  LogView store;
  std::vector<Source> sources;

 private:
  /// A segment before the store's start is lost if its queues have most of its entries. With no
  /// queues, it is if the sources have it and all that follows.
  void find_own_history_start() {
    std::map<std::int64_t, std::int64_t> balances;
    for (const RawRecord& record : sample_.records) {
      if (record.at >= store.start()) break;
      const std::int64_t segment = record.at / sample_.segment_bytes;
      // A DLedger log can have no stand-ins, so it begins after what no peer has.
      if (sample_.is_dledger && !is_in_a_source(record)) balances[segment] = INT32_MIN;
      if (record.places().empty()) continue;
      std::int64_t& balance = balances[segment];
      if (entries_.empty()) {
        balance += is_in_a_source(record) ? 1 : 0;
      } else {
        balance += has_entry_for(record) ? 1 : -1;
      }
    }
    for (const auto& [number, balance] : balances) {
      if (balance <= 0) own_history_start_ = (number + 1) * sample_.segment_bytes;
    }
  }

  [[nodiscard]] bool is_contradicted(const RawRecord& foreign) const {
    return std::any_of(sample_.records.begin(), sample_.records.end(), [&](const RawRecord& own) {
      if (!overlap(foreign, own.at, std::ssize(own.bytes))) return false;
      const bool fits_entry =
          own.at == foreign.at && own.end() == foreign.end() && own.places() == foreign.places();
      return store.bytes_from(own.at).starts_with(own.bytes.substr(0, own.body_at)) ||
             (!fits_entry && has_entry_for(own));
    });
  }

  /// Whether the store and the source have the same record somewhere in this range.
  [[nodiscard]] bool shares(const Source& source, std::int64_t begin, std::int64_t end) const {
    return std::any_of(sample_.records.begin(), sample_.records.end(), [&](const RawRecord& one) {
      return one.at >= begin && one.at < end && store.has(one) && source.log.has(one);
    });
  }

  [[nodiscard]] bool has_record_after(const RawRecord& record) const {
    return std::any_of(sample_.records.begin(), sample_.records.end(), [&](const RawRecord& one) {
      return one.at > record.at && !store.bytes_from(one.at).empty() &&
             parse_record(store.bytes_from(one.at), one.at);
    });
  }

  [[nodiscard]] const char* doubt_about(const RawRecord& record, const Source& source) const {
    if (record.at < own_history_start_) {
      return "left out: before the store's start, and nothing shows that it was lost there";
    }
    const bool is_forked = !source.foreign.empty();
    if (is_forked && record.at > fork_at_) return "left out: equal bytes after a fork";
    const bool is_proven = shares(source, record.at, is_forked ? fork_at_ : INT64_MAX);
    if (!is_proven && is_forked) return "left out: no equal record between it and a fork";
    for (const Source& other : sources) {
      if (other.foreign.empty() || other.shows_fork || record.end() <= fork_at_) continue;
      if (!is_proven || shares(other, record.at, INT64_MAX)) {
        return "left out: two sources disagree, and the store does not tell";
      }
    }
    if (is_proven) return nullptr;
    if (!shares(source, 0, record.at))
      return "left out: the source shares no record with the store";
    if (has_record_after(record) && !has_entry_for(record)) {
      return "left out: the source ends in the gap, and no queue entry tells";
    }
    return nullptr;
  }

  const Sample& sample_;
  RawQueues entries_;
  std::int64_t fork_at_ = INT64_MAX, own_history_start_ = 0;
};

class HealOracle {
 public:
  HealOracle(const Sample& sample, const Replicas& replicas, const Files& repaired,
             const RepairReport& report)
      : sample_(sample),
        replicas_(replicas),
        before_(replicas.copies[0]),
        repaired_(repaired),
        report_(report),
        evidence_(sample, replicas),
        now_(sample, repaired) {}

  std::set<std::string> judge() && {
    if (leaves_damage(sample_, report_)) {
      judge_partly_healed();
      return std::move(exceptions_);
    }
    log_ = read_log(repaired_);
    check_length();
    const bool has_taken_fork = check_history();
    if (has_taken_fork) return std::move(exceptions_);
    for (const RawRecord& record : sample_.records) check_survival(record);
    check_healed_count();
    for (const std::string& what :
         judge_repair(sample_, with_what_was_taken(), repaired_, with_earlier_report())) {
      exceptions_.insert("as with no source: " + what);
    }
    return std::move(exceptions_);
  }

 private:
  void judge_partly_healed() {
    if (report_.healed == 0 || !lacks_a_record_for_good(sample_, replicas_)) {
      throw Broken("damage is left in a DLedger log", "though all or nothing could be healed");
    }
    for (const auto* history : {&sample_.records, &replicas_.fork.records}) {
      for (const RawRecord& record : *history) {
        if (const auto found = now_.whole_at(record.at)) log_.push_back(*found);
      }
    }
    exceptions_.insert("partly healed, since no peer has the rest of a DLedger log");
    if (check_history()) return;
    check_untouched();
    for (const RawRecord& record : sample_.records) check_survival(record);
  }

  void check_untouched() const {
    for (const RawRecord& record : sample_.records) {
      if (evidence_.store.has(record) && !now_.has(record)) {
        throw Broken("an untouched record is gone", std::to_string(record.at));
      }
    }
  }

  void check_length() const {
    if (!before_.earlier) return;  // Then check_survival() says it all.
    const std::vector<RawRecord> earlier = read_log(before_.files);
    const auto last = std::find_if(earlier.rbegin(), earlier.rend(),
                                   [](const RawRecord& one) { return !one.is_from_repair(); });
    if (last != earlier.rend() && (log_.empty() || log_.back().end() < last->end())) {
      throw Broken("the log is shorter", std::to_string(last->end()));
    }
  }

  [[nodiscard]] const RawRecord* foreign_like(const RawRecord& record) const {
    const RawRecord* own = record_at(sample_.records, record.at);
    const RawRecord* foreign = record_at(replicas_.fork.records, record.at);
    if (own == nullptr && foreign == nullptr) {
      throw Broken("a record is of no history", std::to_string(record.at));
    }
    if (own == nullptr || foreign == nullptr) return foreign;
    // What follows the header may be overwritten.
    const std::string_view header = record.bytes.substr(0, record.body_at);
    const auto distance = [&](const RawRecord& one) {
      return bytes_unlike(header, one.bytes.substr(0, header.size()));
    };
    return distance(*foreign) < distance(*own) ? foreign : nullptr;
  }

  /// Returns whether a record of the fork is in the log, which no repair could have known.
  bool check_history() {
    bool has_taken_fork = false;
    std::vector<bool> passes;
    for (const auto& source : evidence_.sources)
      passes.push_back(evidence_.passes_for_true(source));
    for (const RawRecord& record : log_) {
      if (record.is_from_repair() || foreign_like(record) == nullptr) continue;
      bool is_excused = false;
      for (std::size_t number = 0; number < passes.size(); ++number) {
        is_excused = is_excused || (passes[number] && replicas_.copies[number + 1].is_forked);
      }
      if (!is_excused) throw Broken("a record of the fork got in", std::to_string(record.at));
      has_taken_fork = true;
    }
    if (!has_taken_fork) return false;
    const bool rejoins = LogView(sample_, replicas_.fork.files).has(sample_.records.back());
    const auto is_said = [](const Finding& one) { return one.code == "history-one-sided"; };
    if (!rejoins && std::none_of(report_.warnings.begin(), report_.warnings.end(), is_said)) {
      throw Broken("a fork got in with no warning", "of a proof on one side only");
    }
    exceptions_.insert("taken: a fork that nothing in any copy contradicts");
    check_untouched();
    return true;
  }

  /// What the store itself had intact is left to judge_repair().
  void check_survival(const RawRecord& record) {
    if (now_.has(record) || evidence_.store.has(record) || !evidence_.is_in_a_source(record))
      return;
    const std::string at = std::to_string(record.at);
    const auto other = now_.whole_at(record.at);
    if (other && bytes_unlike(other->bytes, record.bytes) <= kMostFlippedBytes &&
        !evidence_.has_entry_against(*other, record)) {
      exceptions_.insert(
          evidence_.store.whole_at(record.at)
              ? "kept: the store's own version, with a flipped bit that no CRC or queue entry "
                "covers"
              : "taken: a source's version, with a flipped bit that no CRC or queue entry covers");
      return;
    }
    const char* doubt = evidence_.doubt_about(record);
    if (doubt == nullptr) {
      std::string detail = at;
      for (const Finding& warning : report_.warnings) {
        if (is_about_source(warning)) detail += "\n    " + warning.message;
      }
      throw Broken(other                                 ? "a damaged version is preferred"
                   : record.at < evidence_.store.start() ? "a record before the start is not taken"
                                                         : "a source's record is not taken",
                   detail);
    }

    if (std::none_of(report_.warnings.begin(), report_.warnings.end(), is_about_source)) {
      throw Broken("a record is left out with no warning", at + ", " + doubt);
    }
    exceptions_.insert(doubt);
  }

  /// A misdirected write may have left it in another place.
  [[nodiscard]] bool is_elsewhere_in_store(const RawRecord& record) const {
    return std::any_of(before_.files.begin(), before_.files.end(), [&](const auto& file) {
      return file.second && file.second->find(record.bytes) != std::string::npos;
    });
  }

  void check_healed_count() const {
    const LogView in_place(sample_, before_.files);
    std::vector<const RawRecord*> taken;
    for (const RawRecord& record : log_) {
      const RawRecord* own = record_at(sample_.records, record.at);
      const bool is_own = own != nullptr && own->bytes == record.bytes;
      const RawRecord& sought = is_own ? *own : record;
      if (!record.is_from_repair() && !(evidence_.store.has(sought) && in_place.has(sought))) {
        taken.push_back(&record);
      }
    }
    if (report_.healed == std::ssize(taken)) return;
    // The store may have mended the others by itself.
    const auto least = std::count_if(taken.begin(), taken.end(), [&](const RawRecord* record) {
      return !evidence_.store.whole_at(record->at) && !is_elsewhere_in_store(*record);
    });
    if (report_.healed < least || report_.healed > std::ssize(taken)) {
      throw Broken("the count of healed messages is wrong",
                   fmt::format("{}, not {} to {}", report_.healed, least, taken.size()));
    }
  }

  /// The store as if it had never lost what came from the sources.
  [[nodiscard]] Damaged with_what_was_taken() const {
    Damaged damaged = before_;
    std::map<std::string, std::string> segments;
    for (const RawRecord& record : log_) {
      if (record.is_from_repair() || evidence_.store.has(record)) continue;
      if (!evidence_.is_in_a_source(record)) continue;
      const std::string& name = sample_.segment_at(record.at);
      const auto [segment, is_new] = segments.try_emplace(name);
      if (is_new && damaged.readable.contains(name)) segment->second = *damaged.readable.at(name);
      segment->second.resize(static_cast<std::size_t>(sample_.segment_bytes));
      record.bytes.copy(
          &segment->second[static_cast<std::size_t>(record.at % sample_.segment_bytes)],
          record.bytes.size());
    }
    for (auto& [name, bytes] : segments) {
      damaged.readable[name] = std::make_shared<const std::string>(std::move(bytes));
    }
    return damaged;
  }

  /// A loss is listed once, by the repair that finds it.
  [[nodiscard]] RepairReport with_earlier_report() const {
    RepairReport both = report_;
    if (!before_.earlier) return both;
    both.actions.insert(both.actions.end(), before_.earlier->actions.begin(),
                        before_.earlier->actions.end());
    for (const LostMessages& lost : before_.earlier->lost) {
      const auto members = sample_.queues.find({lost.queue.topic, lost.queue.queue_id});
      if (members == sample_.queues.end()) continue;
      for (const auto& [number, place] : members->second) {
        const auto record = now_.whole_at(sample_.records[number].at);
        const std::vector<Place> places = record ? record->places() : std::vector<Place>();
        if (place.offset >= lost.first.value && place.offset - lost.first.value < lost.count &&
            std::find(places.begin(), places.end(), place) == places.end()) {
          both.lost.push_back({lost.queue, QueueOffset{place.offset}, place.count});
        }
      }
    }
    return both;
  }

  const Sample& sample_;
  const Replicas& replicas_;
  const Replica& before_;
  const Files& repaired_;
  const RepairReport& report_;
  Evidence evidence_;
  std::vector<RawRecord> log_;
  LogView now_;
  std::set<std::string> exceptions_;
};

}  // namespace

std::set<std::string> judge_healing(const Sample& sample, const Replicas& replicas,
                                    const Files& repaired, const RepairReport& report) {
  return HealOracle(sample, replicas, repaired, report).judge();
}

bool leaves_damage(const Sample& sample, const RepairReport& report) {
  return sample.is_dledger &&
         std::any_of(report.unmended.begin(), report.unmended.end(),
                     [](const Finding& one) { return one.code == "log-damage"; });
}

bool lacks_a_record_for_good(const Sample& sample, const Replicas& replicas) {
  const Evidence evidence(sample, replicas);
  return std::any_of(sample.records.begin(), sample.records.end(), [&](const RawRecord& record) {
    return record.at >= evidence.store.start() && !evidence.store.has(record) &&
           (!evidence.is_in_a_source(record) || evidence.doubt_about(record) != nullptr);
  });
}

}  // namespace mqstore::damage
