#include "tests/damage/histories.hpp"

#include <algorithm>

namespace mqstore::damage {
namespace {

constexpr std::size_t kFrameTermAt = 16, kPropertyCrcBytes = 20;

void write_log(const Sample& sample, Files& files, std::int64_t at, std::string_view bytes) {
  const auto file = files.find(sample.segment_at(at));
  if (file == files.end()) return;
  std::string content = *file->second;
  content.replace(static_cast<std::size_t>(at % sample.segment_bytes), bytes.size(), bytes);
  file->second = std::make_shared<const std::string>(std::move(content));
}

/// Gives each entry that points from `begin` up to `end` to `change`. A file goes if all its
/// entries do so.
template <typename Change>
void drop_entries(Files& files, std::int64_t begin, std::int64_t end, Change change) {
  for (auto file = files.begin(); file != files.end();) {
    bool is_needed = !is_queue_file(file->first);
    if (!is_needed) {
      std::string bytes = *file->second;
      const std::size_t unit = file->first.starts_with("batch") ? 46 : 20;
      for (std::size_t at = 0; number_at(bytes, at + 8, 4) != 0; at += unit) {
        const std::int64_t target = number_at(bytes, at, 8);
        if (target >= begin && target < end) {
          change(bytes, at, unit);
        } else {
          is_needed = true;
        }
      }
      file->second = std::make_shared<const std::string>(std::move(bytes));
    }
    file = is_needed ? std::next(file) : files.erase(file);
  }
}

void remove_files_in(Files& files, const std::string& folder) {
  std::erase_if(files, [&](const auto& file) { return file.first.starts_with(folder + "/"); });
}

/// Topics whose messages a broker reads itself, or whose place depends on more than the header.
bool is_special(const RawRecord& record) {
  return record.topic.starts_with("rmq_sys") || record.topic.starts_with("RMQ_SYS") ||
         record.topic.starts_with("SCHEDULE") || record.places().size() != 1 ||
         (number_at(record.bytes, RawRecord::kSysFlagAt, 4) & 0x81) != 0;
}

/// Another message of the same size, with right CRCs, for the log offset `at`.
std::string another_like(const RawRecord& model, std::int64_t at, std::int64_t queue_offset,
                         std::int64_t store_time) {
  std::string bytes(model.bytes);
  const auto position_of = [&](std::string_view part) {
    return static_cast<std::size_t>(part.data() - model.bytes.data());
  };
  put_number(bytes, RawRecord::kLogOffsetAt, 8, at);
  put_number(bytes, RawRecord::kQueueOffsetAt, 8, queue_offset);
  put_number(bytes, RawRecord::kBornTimeAt, 8, number_at(bytes, RawRecord::kBornTimeAt, 8) + 1000);
  put_number(bytes, model.store_time_at(), 8, store_time);
  if (!is_special(model) && !model.body().empty()) {
    bytes[model.body_at] ^= 3;
    put_number(bytes, RawRecord::kBodyCrcAt, 4,
               crc_of(std::string_view(bytes).substr(model.body_at, model.body().size())));
  }
  // A message of a batch has two ids, and the last one counts.
  if (const auto key = model.properties.rfind("UNIQ_KEY\1"); key != std::string_view::npos) {
    char& digit = bytes[position_of(model.properties) + key + 9];
    digit = digit == 'F' ? 'E' : 'F';
  }
  if (model.properties.find("__CRC32#\1") != std::string_view::npos) {
    std::int64_t crc = crc_of(std::string_view(bytes).substr(0, bytes.size() - kPropertyCrcBytes));
    for (std::size_t digit = bytes.size() - 11; digit < bytes.size() - 1; ++digit, crc /= 10) {
      bytes[digit] = static_cast<char>('0' + crc % 10);
    }
  }
  return bytes;
}

std::int64_t store_time_of(const RawRecord& record) {
  return number_at(record.bytes, record.store_time_at(), 8);
}

void write_look_alikes(const Sample& sample, Files& files, std::size_t first, std::size_t end,
                       std::int64_t delay) {
  for (std::size_t number = first; number < end; ++number) {
    const RawRecord& model = sample.records[number];
    std::string bytes(sample.frame_of(model));
    if (!bytes.empty()) put_number(bytes, kFrameTermAt, 8, number_at(bytes, kFrameTermAt, 8) + 1);
    bytes += another_like(model, model.at, number_at(model.bytes, RawRecord::kQueueOffsetAt, 8),
                          store_time_of(model) + delay);
    write_log(sample, files, model.end() - std::ssize(bytes), bytes);
  }
}

void write_other_traffic(const Sample& sample, Files& files, std::size_t first, std::int64_t count,
                         std::int64_t delay, Chance& chance) {
  std::map<Queue, std::int64_t> next_offsets;
  for (const auto& [queue, members] : sample.queues) {
    std::int64_t& next = next_offsets[queue] = members.front().second.offset;
    for (const auto& [number, place] : members) {
      if (number < first) next = place.offset + place.count;
    }
  }
  std::int64_t at = sample.records[first].at;
  for (std::int64_t time = store_time_of(sample.records[first]) + delay; count > 0; --count) {
    const RawRecord& model = chance.pick(sample.records);
    if (is_special(model)) continue;
    const std::int64_t room = sample.segment_bytes - at % sample.segment_bytes;
    if (std::ssize(model.bytes) + 8 > room) {
      if (!sample.segments.contains(at + room)) return;
      std::string blank(8, '\0');
      put_number(blank, 0, 8, room << 32 | kBlank);
      write_log(sample, files, at, blank);
      at += room;
      files[sample.segment_at(at)] =
          std::make_shared<const std::string>(static_cast<std::size_t>(sample.segment_bytes), '\0');
    }
    write_log(sample, files, at,
              another_like(model, at, next_offsets[model.places()[0].queue]++, time));
    at += std::ssize(model.bytes);
  }
}

}  // namespace

void zero_log(const Sample& sample, Files& files, std::int64_t begin, std::int64_t end) {
  for (const auto& [start, name] : sample.segments) {
    const std::int64_t from = std::max(begin, start);
    const std::int64_t size = std::min(end, start + sample.segment_bytes) - from;
    if (size > 0) write_log(sample, files, from, std::string(static_cast<std::size_t>(size), '\0'));
  }
}

void cut_log(const Sample& sample, Files& files, std::size_t record) {
  const RawRecord& first = sample.records[record];
  for (const auto& [start, name] : sample.segments) {
    if (start > first.at) files.erase(name);
  }
  zero_log(sample, files, first.at - std::ssize(sample.frame_of(first)), INT64_MAX);
}

void stop_before(const Sample& sample, Files& files, std::size_t record) {
  cut_log(sample, files, record);
  drop_entries(files, sample.records[record].at, INT64_MAX,
               [](std::string& bytes, std::size_t at, std::size_t unit) {
                 bytes.replace(at, unit, unit, '\0');
               });
  remove_files_in(files, "index");
  remove_files_in(files, "dledger-n0/index");
}

void start_at(const Sample& sample, Files& files, std::int64_t start, bool has_joined_late) {
  for (const auto& [begin, name] : sample.segments) {
    if (begin < start) files.erase(name);
  }
  if (!has_joined_late) return;
  remove_files_in(files, "batchconsumequeue");  // It has no blanks.
  drop_entries(files, 0, start, [](std::string& bytes, std::size_t at, std::size_t unit) {
    bytes.replace(at, unit, unit, '\0');
    put_number(bytes, at + 8, 4, INT32_MAX);
  });
  remove_files_in(files, "index");
}

Fork make_fork(const Sample& sample, std::size_t first, Fork::Kind kind, Chance& chance) {
  Fork fork{sample.files};
  const std::int64_t count = 1 + chance.below(chance.one_in(2) ? 4 : 60);
  const std::size_t end = std::min(first + static_cast<std::size_t>(count), sample.records.size());
  const std::int64_t delay = kind == Fork::Kind::rejoining || chance.one_in(2) ? 1 : 60'000;
  if (kind == Fork::Kind::other_traffic) {
    stop_before(sample, fork.files, first);
    write_other_traffic(sample, fork.files, first, count, delay, chance);
  } else {
    if (kind == Fork::Kind::look_alike && end < sample.records.size()) {
      stop_before(sample, fork.files, end);
    }
    write_look_alikes(sample, fork.files, first, end, delay);
  }
  remove_files_in(fork.files, "index");
  fork.records = read_log(fork.files);
  std::erase_if(fork.records, [&](const RawRecord& record) {
    const RawRecord* own = record_at(sample.records, record.at);
    return own != nullptr && own->bytes == record.bytes;
  });
  return fork;
}

}  // namespace mqstore::damage
