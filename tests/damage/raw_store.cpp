#include "tests/damage/raw_store.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <charconv>

namespace mqstore::damage {
namespace {

constexpr std::uint32_t kV1 = 0xDAA320A7, kV2 = 0xDAA320AB;

std::optional<std::int64_t> decimal(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

std::string_view property_of(const RawRecord& record, std::string_view name) {
  for (const std::string_view pair : split(record.properties, '\2')) {
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('\1')) {
      return pair.substr(name.size() + 1);
    }
  }
  return {};
}

bool is_zeros(std::string_view bytes) {
  return bytes.empty() ||
         (bytes[0] == '\0' && bytes.substr(1) == bytes.substr(0, bytes.size() - 1));
}

/// Returns whether a blank closes the segment.
bool read_segment(std::string_view bytes, std::int64_t start, bool is_framed,
                  std::vector<RawRecord>& records) {
  for (std::size_t at = 0;;) {
    const std::string_view rest = bytes.substr(at);
    const std::int64_t first = number_at(rest, 0, 4), second = number_at(rest, 4, 4);
    if (is_framed ? first == -1
                  : first == std::ssize(rest) && static_cast<std::uint32_t>(second) == kBlank) {
      return true;
    }
    if (first == 0 && is_zeros(rest)) return false;
    at += is_framed ? kFrameBytes : 0;
    if (is_framed && second == kFrameBytes) continue;
    const std::int64_t offset = start + static_cast<std::int64_t>(at);
    const auto record = parse_record(bytes.substr(std::min(at, bytes.size())), offset);
    if (!record) throw Broken("the log is not whole", "no record at " + std::to_string(offset));
    records.push_back(*record);
    at += record->bytes.size();
  }
}

}  // namespace

std::int64_t number_at(std::string_view bytes, std::size_t at, std::size_t width) {
  if (at + width > bytes.size()) return 0;
  std::uint64_t value = static_cast<unsigned char>(bytes[at]) >= 0x80 ? UINT64_MAX : 0;
  for (const char byte : bytes.substr(at, width)) {
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return static_cast<std::int64_t>(value);
}

void put_number(std::string& bytes, std::size_t at, std::size_t width, std::int64_t value) {
  for (; width > 0; value >>= 8) bytes.at(at + --width) = static_cast<char>(value);
}

std::int64_t crc_of(std::string_view bytes) {
  return ::libdeflate_crc32(0, bytes.data(), bytes.size()) & 0x7FFFFFFF;
}

std::size_t RawRecord::store_time_at() const {
  return (number_at(bytes, kSysFlagAt, 4) & 0x10) != 0 ? 68 : 56;
}

std::string_view RawRecord::body() const {
  return bytes.substr(body_at, static_cast<std::size_t>(number_at(bytes, body_at - 4, 4)));
}

bool RawRecord::is_from_repair() const {
  return number_at(bytes, 16, 4) == 0x4D514C53 && number_at(bytes, 40, 8) == 0;
}

bool RawRecord::has_right_body_crc() const {
  return crc_of(body()) == number_at(bytes, kBodyCrcAt, 4);
}

std::vector<Place> RawRecord::places() const {
  const std::int64_t flags = number_at(bytes, kSysFlagAt, 4);
  if ((flags & 4) != 0) return {};
  const auto id = static_cast<std::int32_t>(number_at(bytes, kQueueIdAt, 4));
  const std::int64_t count =
      (flags & 0x80) != 0 ? decimal(property_of(*this, "INNER_NUM")).value_or(1) : 1;
  std::vector<Place> all{{{std::string(topic), id}, number_at(bytes, kQueueOffsetAt, 8), count}};
  const auto names = split(property_of(*this, "INNER_MULTI_DISPATCH"), ',');
  const auto offsets = split(property_of(*this, "INNER_MULTI_QUEUE_OFFSET"), ',');
  for (std::size_t i = 0; i < names.size() && names.size() == offsets.size(); ++i) {
    if (const auto offset = decimal(offsets[i])) {
      all.push_back({{std::string(names[i]), names[i].starts_with("%LMQ%") ? 0 : id}, *offset});
    }
  }
  return all;
}

std::optional<RawRecord> parse_record(std::string_view rest, std::int64_t at) {
  const std::int64_t size = number_at(rest, 0, 4);
  const auto magic = static_cast<std::uint32_t>(number_at(rest, 4, 4));
  if ((magic != kV1 && magic != kV2) || size < 91 || size > std::ssize(rest) ||
      number_at(rest, RawRecord::kLogOffsetAt, 8) != at) {
    return std::nullopt;
  }
  RawRecord record{at, rest.substr(0, static_cast<std::size_t>(size))};
  const auto hosts = static_cast<unsigned>(number_at(rest, RawRecord::kSysFlagAt, 4) & 0x30);
  std::size_t next = 84 + 12 * static_cast<std::size_t>(std::popcount(hosts));
  record.body_at = next + 4;
  bool fits = true;
  const auto take = [&](std::size_t width) {
    const std::int64_t length = number_at(record.bytes, next, width);
    next += width;
    fits = fits && length >= 0 && static_cast<std::int64_t>(next) + length <= size;
    if (!fits) return std::string_view();
    next += static_cast<std::size_t>(length);
    return record.bytes.substr(next - static_cast<std::size_t>(length),
                               static_cast<std::size_t>(length));
  };
  take(4);
  record.topic = take(magic == kV2 ? 2 : 1);
  record.properties = take(2);
  return fits && next == record.bytes.size() ? std::optional(record) : std::nullopt;
}

const RawRecord* record_at(const std::vector<RawRecord>& log, std::int64_t at) {
  const auto found = std::partition_point(log.begin(), log.end(),
                                          [at](const RawRecord& one) { return one.at < at; });
  return found != log.end() && found->at == at ? &*found : nullptr;
}

std::map<std::int64_t, std::string> segments_of(const Files& files) {
  std::map<std::int64_t, std::string> segments;
  for (const auto& [name, bytes] : files) {
    if (!bytes || !(name.starts_with("commitlog") || name.starts_with("dledger-n0/data"))) continue;
    const auto start = decimal(split(name, '/').back());
    if (!start || !segments.emplace(*start, name).second)
      throw Broken("a stray file is left", name);
  }
  return segments;
}

std::vector<RawRecord> read_log(const Files& files) {
  std::vector<RawRecord> records;
  std::optional<std::int64_t> due, size;
  bool has_ended = false;
  for (const auto& [start, name] : segments_of(files)) {
    const std::string& bytes = *files.at(name);
    if (due.value_or(start) != start || size.value_or(std::ssize(bytes)) != std::ssize(bytes) ||
        (has_ended && !is_zeros(bytes))) {
      throw Broken("the log is not whole", name + " does not follow on");
    }
    size = std::ssize(bytes);
    due = start + std::ssize(bytes);
    has_ended = has_ended || !read_segment(bytes, start, name.starts_with("dledger"), records);
  }
  return records;
}

bool is_queue_file(const std::string& name) {
  return (name.starts_with("consumequeue/") || name.starts_with("batchconsumequeue/")) &&
         std::count(name.begin(), name.end(), '/') == 3;
}

RawQueues read_queues(const Files& files, bool must_be_sound) {
  RawQueues queues;
  std::map<Queue, std::int64_t> next_slots;
  for (const auto& [name, content] : files) {
    if (!is_queue_file(name)) continue;
    const auto parts = split(name, '/');
    const auto start = decimal(parts[3]);
    if (!start && must_be_sound) throw Broken("a stray file is left", name);
    if (!start) continue;
    const Queue queue{parts[1], static_cast<std::int32_t>(decimal(parts[2]).value_or(-1))};
    const bool is_batch = name.starts_with("batch");
    const std::size_t unit = is_batch ? 46 : 20;
    auto& entries = queues[queue];
    std::int64_t slot = *start / static_cast<std::int64_t>(unit);
    std::int64_t& next_slot = next_slots.try_emplace(queue, slot).first->second;
    const std::string_view bytes = *content;
    for (std::size_t at = 0; at + unit <= bytes.size(); at += unit, ++slot) {
      if (is_zeros(bytes.substr(at, unit))) continue;
      const RawEntry entry{number_at(bytes, at, 8), number_at(bytes, at + 8, 4),
                           is_batch ? number_at(bytes, at + 36, 2) : 1};
      if (must_be_sound && (slot != next_slot++ || entry.at < 0 || entry.size <= 0)) {
        throw Broken("a queue has a hole", name + " at slot " + std::to_string(slot));
      }
      if (entry.size == INT32_MAX) continue;
      entries.emplace_hint(entries.end(), is_batch ? number_at(bytes, at + 28, 8) : slot, entry);
    }
  }
  return queues;
}

}  // namespace mqstore::damage
