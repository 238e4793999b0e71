#include "libstore/inspect/moved_messages.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <tuple>

#include "formats/compression.hpp"
#include "formats/hashes.hpp"
#include "formats/properties.hpp"
#include "libstore/log/record_reader.hpp"

// Messages are paired in rounds. Only the first needs no further reading.
//
// | Round | What is left over is paired by                                  |
// |-------|-----------------------------------------------------------------|
// | 1     | topic, id and stored body                                       |
// | 2     | topic, id and decompressed body                                 |
// | 3     | topic, born time and decompressed body, if one side lacks an id |
namespace mqstore {
namespace {

enum class Ids { count, are_ignored };

// A producer's resend keeps the id, but not the born time.
std::uint64_t moved_identity_of(const RecordView& record, std::string_view id,
                                std::int32_t body_crc) {
  std::size_t identity = std::hash<std::string_view>()(id);
  boost::hash_combine(identity, std::hash<std::string_view>()(record.topic()));
  boost::hash_combine(identity, body_crc);
  boost::hash_combine(identity, id.empty() ? record.born_timestamp() : record.reconsume_times());
  return identity;
}

std::int32_t crc_of_plain_body(const RecordView& record, std::string& scratch) try {
  return masked_crc32(plain_body(record.sys_flag(), record.body(), scratch));
} catch (const Error&) {
  return record.body_crc();
}

void sort_by_offset(std::span<Unmatched> messages) {
  std::sort(messages.begin(), messages.end(), [](auto& x, auto& y) { return x.offset < y.offset; });
}

/// Moves those that `is_wanted` takes to the front, and returns them.
std::span<Unmatched> gather(std::span<Unmatched> messages, bool (*is_wanted)(const Unmatched&)) {
  return {messages.begin(), std::partition(messages.begin(), messages.end(), is_wanted)};
}

std::span<Unmatched> unpaired(std::span<Unmatched> messages) {
  return gather(messages, [](const Unmatched& one) { return !one.is_paired; });
}

void identify_by_plain_body(const CommitLog& log, std::span<Unmatched> messages, Ids ids) {
  sort_by_offset(messages);
  RecordReader records(log);
  std::string scratch;
  for (Unmatched& one : messages) {
    const RecordView* record = records.at(one.offset);
    if (record == nullptr) continue;
    const std::string_view id = ids == Ids::count
                                    ? find_property(record->properties(), property::kUniqueKey)
                                    : std::string_view();
    one.identity = moved_identity_of(*record, id, crc_of_plain_body(*record, scratch));
    records.confirm();
  }
}

void pair_by_identity(std::span<Unmatched> a, std::span<Unmatched> b) {
  for (const auto messages : {a, b}) {
    std::sort(messages.begin(), messages.end(), [](auto& x, auto& y) {
      return std::tie(x.identity, x.offset) < std::tie(y.identity, y.offset);
    });
  }
  for (auto in_a = a.begin(), in_b = b.begin(); in_a != a.end() && in_b != b.end();) {
    if (in_a->identity != in_b->identity) {
      ++(in_a->identity < in_b->identity ? in_a : in_b);
    } else {
      (in_a++)->is_paired = (in_b++)->is_paired = true;
    }
  }
}

void pair_compressed(const UnmatchedOfLog& a, const UnmatchedOfLog& b) {
  const auto of_a = unpaired(a.messages), of_b = unpaired(b.messages);
  if (of_a.empty() || of_b.empty()) return;
  const auto is_compressed = [](const Unmatched& one) { return one.is_compressed; };
  identify_by_plain_body(a.log, gather(of_a, is_compressed), Ids::count);
  identify_by_plain_body(b.log, gather(of_b, is_compressed), Ids::count);
  pair_by_identity(of_a, of_b);
}

void pair_without_id(const UnmatchedOfLog& original, const UnmatchedOfLog& copy) {
  const auto without_id =
      gather(original.messages, [](const Unmatched& one) { return !one.is_paired && !one.has_id; });
  const auto others = unpaired(copy.messages);
  if (without_id.empty() || others.empty()) return;
  identify_by_plain_body(original.log, without_id, Ids::are_ignored);
  identify_by_plain_body(copy.log, others, Ids::are_ignored);
  pair_by_identity(without_id, others);
}

}  // namespace

void Unmatched::identify(const RecordView& record) {
  const std::string_view id = find_property(record.properties(), property::kUniqueKey);
  has_id = !id.empty();
  is_compressed = (record.sys_flag() & sys_flag::kCompressed) != 0;
  identity = moved_identity_of(record, id, record.body_crc());
}

void pair_moved(const UnmatchedOfLog& a, const UnmatchedOfLog& b) {
  if (a.messages.empty() || b.messages.empty()) return;
  pair_by_identity(a.messages, b.messages);
  pair_compressed(a, b);
  pair_without_id(a, b);
  pair_without_id(b, a);
  sort_by_offset(a.messages);
  sort_by_offset(b.messages);
}

}  // namespace mqstore
