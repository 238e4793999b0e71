#include "mqstore/compare.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <map>
#include <utility>

#include "formats/properties.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/inspect/group_offsets.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/search/stored_message.hpp"

namespace mqstore {
namespace {

/// Beyond this many on one side, the rest are not sought elsewhere in the other log.
constexpr std::size_t kMostRemembered = 2'000'000;

/// A message that the other log does not have in the same place.
struct Unmatched {
  std::uint64_t identity;
  LogOffset offset;
};

/// What one log has that the other lacks.
struct Surplus {
  std::optional<LogOffset> first;
  LogOffset same_until;  ///< The end of the records that both have, unbroken from the start.
  std::int64_t messages = 0, damaged_places = 0;
  std::vector<Unmatched> remembered;
};

// It survives a producer's resend to the new master, which is how replicas come to hold one message
// in two places.
std::uint64_t identity_of(const RecordView& record) {
  const std::string_view key = find_property(record.properties(), property::kUniqueKey);
  std::size_t identity = std::hash<std::string_view>()(key);
  boost::hash_combine(identity, std::hash<std::string_view>()(record.topic()));
  boost::hash_combine(identity, record.body_crc());
  boost::hash_combine(identity, key.empty() ? record.born_timestamp() : record.reconsume_times());
  return identity;
}

struct Chunk {
  std::optional<LogOffset> first;
  LogOffset same_until;
  std::vector<Unmatched> unmatched;
  std::vector<Damage> damage;
};

void read_chunk(Scanner& scanner, const CommitLog& other, Chunk& chunk) {
  chunk = {};
  RecordReader theirs(other);
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    const RecordView& record = scanner.record();
    if (step == Scanner::Step::damage) {
      chunk.damage.push_back(scanner.damage());
    } else if (!theirs.bytes_from(record.log_offset()).starts_with(record.bytes())) {
      if (!chunk.first) chunk.first = record.log_offset();
      if (record.is_from_repair()) continue;
      chunk.unmatched.push_back({identity_of(record), record.log_offset()});
    } else if (!chunk.first && chunk.damage.empty()) {
      chunk.same_until = record.end();
    }
  }
  theirs.confirm();
}

Surplus surplus_of(const CommitLog& log, const CommitLog& other, LogOffset from) {
  Surplus surplus;
  parallel_scan<Chunk>(
      log, {from}, [&](Scanner& scanner, Chunk& chunk) { read_chunk(scanner, other, chunk); },
      [&](Chunk& chunk) {
        if (!surplus.first && surplus.damaged_places == 0) {
          surplus.same_until = std::max(surplus.same_until, chunk.same_until);
        }
        for (const Damage& damage : chunk.damage) {
          log.store().warn(describe(damage, log));
          ++surplus.damaged_places;
        }
        if (!surplus.first) surplus.first = chunk.first;
        surplus.messages += std::ssize(chunk.unmatched);
        for (const Unmatched& one : chunk.unmatched) {
          if (surplus.remembered.size() < kMostRemembered) surplus.remembered.push_back(one);
        }
        return true;
      });
  return surplus;
}

/// With segments of different sizes, the later start may lie inside a record of the other log.
LogOffset common_start(const CommitLog& log, const CommitLog& other) {
  const LogOffset from = std::max(log.start(), other.start());
  const Segment* segment = log.segment_at_or_after(from);
  if (segment == nullptr || segment->start >= from) return from;
  return probe(log, from).value_or(Probe{segment->end}).position;
}

/// Removes from both what they have in common, and returns how many that were.
std::int64_t cancel_common(Surplus& a, Surplus& b) {
  const auto by_identity = [](const auto& x, const auto& y) { return x.identity < y.identity; };
  std::stable_sort(a.remembered.begin(), a.remembered.end(), by_identity);
  std::stable_sort(b.remembered.begin(), b.remembered.end(), by_identity);
  const auto less = [&](const Surplus& own, const Surplus& other) {
    std::vector<Unmatched> rest;
    std::set_difference(own.remembered.begin(), own.remembered.end(), other.remembered.begin(),
                        other.remembered.end(), std::back_inserter(rest), by_identity);
    std::sort(rest.begin(), rest.end(), [](auto& x, auto& y) { return x.offset < y.offset; });
    return rest;
  };
  std::vector<Unmatched> only_a = less(a, b);
  const std::int64_t common = std::ssize(a.remembered) - std::ssize(only_a);
  b.remembered = less(b, a);
  a.remembered = std::move(only_a);
  a.messages -= common;
  b.messages -= common;
  return common;
}

Comparison::Side side_of(const CommitLog& log, const Surplus& surplus, std::size_t max_examples) {
  Comparison::Side side{log.start(), find_end_of_log(log), surplus.damaged_places,
                        surplus.messages};
  RecordReader records(log);
  for (const Unmatched& one : surplus.remembered) {
    if (side.examples.size() == max_examples) break;
    if (const RecordView* record = records.at(one.offset)) {
      side.examples.push_back(to_message(*record, ""));
    }
  }
  records.confirm();
  return side;
}

std::vector<Comparison::OffsetDifference> offset_differences(const Store& a, const Store& b) {
  if (a.is_bare_log() || b.is_bare_log()) return {};
  const auto in_a = ConsumerOffsets::if_readable(a), in_b = ConsumerOffsets::if_readable(b);
  if (!in_a || !in_b) return {};
  std::map<std::pair<std::string, QueueKey>, Comparison::OffsetDifference> sorted;
  const auto compare = [&](const std::string& group, const QueueKey& queue,
                           QueueOffset /*offset*/) {
    const auto from_a = in_a->find(group, queue), from_b = in_b->find(group, queue);
    if (from_a != from_b) sorted[{group, queue}] = {group, queue, from_a, from_b};
  };
  for_each_offset(*in_a, {}, compare);
  for_each_offset(*in_b, {}, compare);
  std::vector<Comparison::OffsetDifference> differences;
  differences.reserve(sorted.size());
  for (auto& entry : sorted) differences.push_back(std::move(entry.second));
  return differences;
}

}  // namespace

Comparison compare_stores(const std::filesystem::path& a, const std::filesystem::path& b,
                          std::size_t max_examples, const StoreOptions& options) {
  const Store store_a(a, options, Store::Access::read_log),
      store_b(b, options, Store::Access::read_log);
  const CommitLog log_a(store_a), log_b(store_b);
  Surplus in_a = surplus_of(log_a, log_b, common_start(log_a, log_b));
  Surplus in_b = surplus_of(log_b, log_a, std::max(common_start(log_b, log_a), in_a.same_until));

  Comparison comparison{.first_difference = in_a.first,
                        .offsets = offset_differences(store_a, store_b)};
  if (in_b.first)
    comparison.first_difference = std::min(*in_b.first, in_a.first.value_or(kNoLimit));
  comparison.stored_differently = cancel_common(in_a, in_b);
  comparison.a = side_of(log_a, in_a, max_examples);
  comparison.b = side_of(log_b, in_b, max_examples);
  return comparison;
}

}  // namespace mqstore
