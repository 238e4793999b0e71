#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "formats/record.hpp"
#include "libstore/log/commit_log.hpp"

namespace mqstore {

inline constexpr LogOffset kNoLimit{std::numeric_limits<std::int64_t>::max()};

/// A stretch of the log that holds no intact record. It may cross segments.
struct Damage {
  LogOffset begin;
  LogOffset end;  ///< The next intact record; for a torn tail, where only zeros follow.
  Defect cause = Defect::none;  ///< What is wrong at `begin`.
  bool is_torn_tail = false;    ///< No intact record follows.
  /// Some of it could not be read, and may be intact on the disk. It must not be overwritten or
  /// cut, even if `is_torn_tail`.
  bool has_read_error = false;
};

/// One sentence that says where the damage is and what is there.
[[nodiscard]] std::string describe(const Damage& damage, const CommitLog& log);

/// Parses and checks the record at the start of `rest`, which is a part of `mapping`.
[[nodiscard]] Defect read_record(const io::Mapping& mapping, std::string_view rest,
                                 LogOffset position, RecordView& record);

/// The only code that walks the log. Never writes. Damage is a result: each damaged stretch is
/// reported once, and the scan resumes at the next record whose magic, lengths, own offset and CRC
/// agree. Beside a live writer, a record that is still being written is the end of the log.
///
/// For one thread. It throws an io Error if a segment shrinks, or if a page of a record fails after
/// that record was returned. It does so at the latest in the call that returns `end`; until then,
/// what was read from a record may be wrong.
class Scanner {
 public:
  enum class Step { record, damage, end };

  /// `from` is where a record starts or ends, or lies before the log; see also seek(). The scan
  /// ends before the first record that starts at or after `until`.
  Scanner(const SegmentSource& log, LogOffset from, LogOffset until = kNoLimit);

  /// For a `from` that may lie inside a record: moves silently to the next intact one. Returns
  /// false if none starts before `until`.
  [[nodiscard]] bool seek();

  [[nodiscard]] Step next();

  /// Borrows from the mapping, and is valid until the next call.
  [[nodiscard]] const RecordView& record() const { return record_; }
  [[nodiscard]] const Damage& damage() const { return damage_; }
  /// Where the scan goes on. At the end of the log: where the next record would be written.
  [[nodiscard]] LogOffset position() const { return position_; }
  /// After `end`: whether the log ended, rather than `until` stopping the scan.
  [[nodiscard]] bool reached_end_of_log() const { return ended_; }

 private:
  enum class Found { record, blank, empty_entry, defect };
  /// What a search for the next intact record passed over.
  struct Gap {
    std::optional<LogOffset> next_record;
    LogOffset content_end;  ///< One past the last byte that is not zero or could not be read.
    bool has_read_error = false;
  };

  bool take_plain_record();
  Step take_any_step();
  bool enter_segment(LogOffset position);
  Found read_at(LogOffset position);
  Found read_dledger_entry(std::string_view rest, LogOffset position);
  Found read_next();
  [[nodiscard]] bool is_needed_blank(LogOffset blank) const;
  Gap search(LogOffset from, LogOffset until);
  Found search_block(LogOffset& at, LogOffset until, Gap& gap);
  bool appears_on_rereading();
  std::optional<Step> step_over_defect();

  const SegmentSource& log_;
  LogOffset position_, until_;
  bool ended_ = false;
  const Segment* segment_ = nullptr;
  std::shared_ptr<const io::Mapping> mapping_;
  std::string_view bytes_;
  RecordView record_;
  io::Extent in_use_;  ///< Where in the mapping the record is that was returned last.
  Defect defect_ = Defect::none;
  LogOffset after_found_;
  Damage damage_;
};

/// Where the next record would be written, found without reading the whole log.
[[nodiscard]] LogOffset find_end_of_log(const CommitLog& log);

}  // namespace mqstore
