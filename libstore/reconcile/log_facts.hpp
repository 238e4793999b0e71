#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "libstore/log/scanner.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

/// A damaged stretch that intact records follow, or a torn tail.
struct DamagedSpan : Damage {
  std::int64_t messages_before = 0;
  Timestamp time = 0;  ///< Of a neighbouring record.
};

/// What makes a sound record unreadable for some brokers.
enum Trait : std::uint8_t { kV2 = 1, kIpv6 = 2, kNoPropertyCrc = 4 };

/// The little that is kept of a record between reading it and counting it.
struct RecordNote {
  explicit RecordNote(const RecordView& record);

  LogOffset at;
  Timestamp time;
  std::int32_t size;
  std::uint8_t traits;
  bool marks_loss, is_erased, is_rollback;
  bool is_queued, has_offset;
};

/// The first record of a segment to have a trait.
struct FirstWithTraits {
  LogOffset at;
  std::int64_t messages_before = 0;
  std::uint8_t traits = 0;
};

/// What one pass learns about the log itself. It grows with the damage, not with the records.
class LogFacts {
 public:
  /// Gives the end of the segment that holds a record.
  using SegmentEnd = std::function<LogOffset(LogOffset)>;

  LogFacts(LogOffset log_start, SegmentEnd segment_end)
      : start(log_start), end(log_start), segment_end_of(std::move(segment_end)) {}

  /// Call these in log order.
  void add(const RecordNote& record);
  void add(const Damage& damage);

  /// The spans that overlap the log between two records.
  [[nodiscard]] std::span<const DamagedSpan> spans_between(LogOffset after, LogOffset before) const;
  /// How many bytes of records have been lost there, now or before an earlier repair.
  [[nodiscard]] std::int64_t bytes_lost_between(LogOffset after, LogOffset before) const;

  LogOffset start, end;
  SegmentEnd segment_end_of;
  std::int64_t messages = 0, stand_ins = 0, erased = 0;
  std::optional<RecordNote> last;
  Timestamp latest_time = 0;
  std::vector<DamagedSpan> spans;
  std::optional<DamagedSpan> torn_tail;
  std::vector<FirstWithTraits> first_with_traits;
  std::uint8_t traits = 0;
  bool has_property_crc = false;
  /// Records that end where damage begins, and lack the property CRC that the one before them has.
  std::vector<LogOffset> cut_property_crcs;
  /// The first prepared and rollback records. Rightly, all of them have queue offset 0.
  std::vector<LogOffset> unqueued_with_offset, unqueued_at_zero;
  std::int64_t odd_times = 0;  ///< Records whose store time is far from both neighbours'.
  LogOffset first_odd_time;

 private:
  void note_traits(const RecordNote& record);
  void note_repair(const RecordNote& record);
  void check_time(Timestamp next);

  std::vector<LogSpan> repaired_;  ///< Stretches of fillers and stand-ins.
  LogOffset segment_end_;
  std::uint8_t segment_traits_ = 0, traits_before_last_ = kNoPropertyCrc;
  std::optional<Timestamp> time_before_last_;
};

}  // namespace mqstore
