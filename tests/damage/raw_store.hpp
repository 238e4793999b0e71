#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "tests/damage/files.hpp"

// Reads a store's bytes. It shares no code with mqstore, so that it can judge it.
namespace mqstore::damage {

/// What the test throws when a repair has broken a promise.
struct Broken : std::runtime_error {
  Broken(const std::string& broken, const std::string& detail)
      : std::runtime_error(broken + ": " + detail), promise(broken) {}
  std::string promise;
};

inline constexpr std::uint32_t kBlank = 0xCBD43194;
/// What a DLedger log has in front of each record.
inline constexpr std::size_t kFrameBytes = 48;

/// Big-endian and signed. Zero beyond the end.
[[nodiscard]] std::int64_t number_at(std::string_view bytes, std::size_t at, std::size_t width);
void put_number(std::string& bytes, std::size_t at, std::size_t width, std::int64_t value);
/// As RocketMQ stores it, without the top bit.
[[nodiscard]] std::int64_t crc_of(std::string_view bytes);

using Queue = std::pair<std::string, std::int32_t>;

/// The offsets that a record takes in one queue.
struct Place {
  Queue queue;
  std::int64_t offset = 0, count = 1;

  friend bool operator==(const Place&, const Place&) = default;
};

/// It borrows from the files.
struct RawRecord {
  static constexpr std::size_t kBodyCrcAt = 8, kQueueIdAt = 12, kQueueOffsetAt = 20,
                               kLogOffsetAt = 28, kSysFlagAt = 36, kBornTimeAt = 40;

  std::int64_t at = 0;
  std::string_view bytes, topic, properties;
  std::size_t body_at = 0;

  [[nodiscard]] std::int64_t end() const { return at + std::ssize(bytes); }
  [[nodiscard]] std::size_t store_time_at() const;
  [[nodiscard]] std::string_view body() const;
  [[nodiscard]] bool is_from_repair() const;
  [[nodiscard]] bool has_right_body_crc() const;
  /// Its own queue, then the light queues. None if it is prepared or a rollback.
  [[nodiscard]] std::vector<Place> places() const;
};

/// The record that starts `rest`, if its lengths add up and it names `at` as its offset.
[[nodiscard]] std::optional<RawRecord> parse_record(std::string_view rest, std::int64_t at);

/// The one of `log` that starts at `at`, or null.
[[nodiscard]] const RawRecord* record_at(const std::vector<RawRecord>& log, std::int64_t at);

/// The names of the log's files, by their start.
[[nodiscard]] std::map<std::int64_t, std::string> segments_of(const Files& files);
/// Throws Broken unless the log holds only records, blanks and, after its end, zeros.
[[nodiscard]] std::vector<RawRecord> read_log(const Files& files);

struct RawEntry {
  std::int64_t at = 0, size = 0, count = 1;

  friend bool operator==(const RawEntry&, const RawEntry&) = default;
};
/// By queue offset, without blanks.
using RawQueues = std::map<Queue, std::map<std::int64_t, RawEntry>>;

/// With `must_be_sound`, throws Broken at a file or entry that would stop a broker.
[[nodiscard]] RawQueues read_queues(const Files& files, bool must_be_sound);

[[nodiscard]] bool is_queue_file(const std::string& name);

}  // namespace mqstore::damage
