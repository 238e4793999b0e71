#include "tests/damage/follow_oracle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "tests/damage/log_view.hpp"

namespace mqstore::damage {
namespace {

/// The log offsets of the intact records of `one` of which `other` has no version at all.
std::vector<std::int64_t> only_in(const Sample& sample, const Fork& fork, const LogView& one,
                                  const LogView& other) {
  std::vector<std::int64_t> offsets;
  for (const auto* history : {&sample.records, &fork.records}) {
    for (const RawRecord& record : *history) {
      if (!one.has(record) || other.has(record)) continue;
      const auto version = other.whole_at(record.at);
      if (!version || version->body() != record.body()) offsets.push_back(record.at);
    }
  }
  return offsets;
}

std::set<std::int64_t> offsets_saved_in(const Path& file) {
  constexpr std::string_view kField = "\"commitLogOffset\":";
  std::set<std::int64_t> offsets;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    offsets.insert(std::stoll(line.substr(line.find(kField) + kField.size())));
  }
  return offsets;
}

void require_same_log(const Files& master, const Files& replica, std::int64_t start) {
  const std::vector<RawRecord> theirs = read_log(master);
  std::vector<RawRecord> ours = read_log(replica);
  std::erase_if(ours, [start](const RawRecord& record) { return record.at < start; });
  const auto own_segments = segments_of(replica);
  for (const auto& [begin, name] : segments_of(master)) {
    const auto own = own_segments.find(begin);
    const bool is_used = !theirs.empty() && begin < theirs.back().end();
    if (is_used && (own == own_segments.end() || *replica.at(own->second) != *master.at(name))) {
      throw Broken("the logs differ after a resync", name);
    }
  }
  if (ours.size() != theirs.size()) throw Broken("the logs differ after a resync", "in length");
}

/// Stand-ins and older entries may rightly differ.
void require_same_entries(const Files& master, const Files& replica) {
  const std::vector<RawRecord> log = read_log(master);
  RawQueues ours = read_queues(replica, true);
  for (const auto& [queue, entries] : read_queues(master, true)) {
    for (const auto& [offset, entry] : entries) {
      const RawRecord* record = record_at(log, entry.at);
      const auto places = record != nullptr ? record->places() : std::vector<Place>();
      const Place place{queue, offset, entry.count};
      if (std::count(places.begin(), places.end(), place) > 0 && ours[queue][offset] != entry) {
        throw Broken("a replica lacks a queue entry after a resync",
                     fmt::format("{:.40}/{}/{}", queue.first, queue.second, offset));
      }
    }
  }
}

}  // namespace

void judge_comparison(const Sample& sample, const Fork& fork, const Files& a, const Files& b,
                      const Comparison& found) {
  const LogView log_a(sample, a), log_b(sample, b);
  const auto judge_side = [&](const LogView& own, const LogView& other, Comparison::Trust right) {
    const std::vector<std::int64_t> offsets = only_in(sample, fork, own, other);
    if (offsets.empty()) return;
    const std::string detail = fmt::format("{} from {} on", offsets.size(), offsets[0]);
    if (found.identical()) throw Broken("copies that differ are called identical", detail);
    if (found.trust() != right && found.trust() != Comparison::Trust::neither) {
      throw Broken("a copy that lacks messages is trusted", detail);
    }
  };
  judge_side(log_a, log_b, Comparison::Trust::a);
  judge_side(log_b, log_a, Comparison::Trust::b);
  for (const RawRecord& record : sample.records) {
    if (found.identical() && log_a.has(record) != log_b.has(record)) {
      throw Broken("copies that differ are called identical", std::to_string(record.at));
    }
  }
}

void judge_resync(const Sample& sample, const Fork& fork, const Files& master, const Files& before,
                  const Files& after, const ResyncReport& report) {
  const LogView old(sample, before), theirs(sample, master);
  require_same_log(master, after, theirs.start());
  require_same_entries(master, after);
  const std::set<std::int64_t> saved = offsets_saved_in(report.saved_to);
  if (std::ssize(saved) != report.discarded) {
    throw Broken("the count of discarded messages is wrong", std::to_string(report.discarded));
  }
  const std::vector<RawRecord> log = read_log(after);
  for (const auto* history : {&sample.records, &fork.records}) {
    for (const RawRecord& record : *history) {
      if (!old.has(record)) continue;
      const RawRecord* now = record_at(log, record.at);
      const bool is_kept = now != nullptr && now->bytes == record.bytes;
      if (is_kept == saved.contains(record.at)) {
        throw Broken(is_kept ? "a message that stays is called discarded"
                             : "a message of the replica is neither kept nor saved",
                     std::to_string(record.at));
      }
    }
  }
}

const char* obstacle_to_resync(const Sample& sample, const Fork& fork, const Files& master,
                               const Files& replica) {
  const LogView ours(sample, replica), theirs(sample, master);
  const std::vector<RawRecord> log = read_log(master);
  bool shares_a_record = false, has_more = false;
  for (const auto* history : {&sample.records, &fork.records}) {
    for (const RawRecord& record : *history) {
      const auto own = ours.whole_at(record.at);
      if (!own) continue;
      (theirs.has(*own) ? shares_a_record : has_more) = true;
      const auto is_filler_there = [&](const RawRecord& one) {
        return one.at < own->end() && own->at < one.end() && one.is_from_repair();
      };
      if (std::any_of(log.begin(), log.end(), is_filler_there)) {
        return "the master has stand-ins where the replica has messages";
      }
    }
  }
  if (log.empty() || ours.start() >= log.back().end()) return "the replica starts after its master";
  if (has_more && sample.is_dledger) return "a DLedger node is not cut";
  return has_more && !shares_a_record ? "the logs share no record" : nullptr;
}

}  // namespace mqstore::damage
