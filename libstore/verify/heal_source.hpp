#pragma once

#include <optional>

#include "libstore/log/record_reader.hpp"
#include "libstore/reconcile/corrected_log.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

/// A replica, backup, log directory or segment that a repair may take from. Never writes.
class HealSource {
 public:
  /// Throws not_a_store if `path` has no log, and bad_input if that log is the one of `healed`.
  /// The conf of `healed` does not apply to it.
  HealSource(Path path, const Store& healed);
  HealSource(const HealSource&) = delete;

  /// If this is a segment, or several, of the same log directory as `file`, that becomes a part of
  /// it, and path() the directory.
  [[nodiscard]] bool take_in(const Path& file);

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const Store& store() const { return store_; }
  /// As its files show it. They may have been cut short.
  [[nodiscard]] std::int64_t segment_bytes() const { return listed_.segment_bytes(); }
  [[nodiscard]] bool has_files() const { return !listed_.segments().empty(); }
  [[nodiscard]] bool may_have_segments_of(std::int64_t bytes) const;

  /// Gives each file the place that its records name. Returns false if none has a record.
  [[nodiscard]] bool open_log(std::int64_t segment_bytes);
  /// These need open_log().
  [[nodiscard]] const CommitLog& log() const { return log_.value(); }
  /// Only zeros follow.
  [[nodiscard]] LogOffset end() const { return end_; }

 private:
  Path path_;
  Store store_;
  CommitLog listed_;
  std::vector<Path> more_files_;
  std::optional<CommitLog> log_;
  LogOffset end_;
};

/// An intact record in a mapped segment.
struct RecordCopy {
  [[nodiscard]] LogSpan place() const {
    return {record.log_offset() - (is_dledger ? dledger::kHeaderBytes : 0), record.end()};
  }
  /// With the header of its DLedger entry.
  [[nodiscard]] std::string_view bytes() const {
    return {record.bytes().data() - (record.log_offset() - place().begin), record.bytes().end()};
  }
  /// A number in that header; 0 in a plain log.
  [[nodiscard]] std::int64_t entry_field(std::int64_t at) const {
    return is_dledger ? load_be<std::int64_t>(&bytes()[at]) : 0;
  }

  RecordView record;
  bool is_dledger = false;
};

/// Visits the intact records that start in a part of a log, except those that a repair wrote.
class MessageWalk {
 public:
  /// `part` may begin anywhere.
  MessageWalk(const CommitLog& log, LogSpan part);
  MessageWalk(const MessageWalk&) = delete;

  /// False at the end.
  bool next();
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  /// Valid until the next call.
  [[nodiscard]] const RecordCopy& copy() const { return copy_; }
  /// What the last call passed over.
  [[nodiscard]] const std::optional<Damage>& damage() const { return damage_; }

 private:
  const CommitLog& log_;
  Corrections none_;
  Scanner scanner_;
  CorrectedScanner corrected_{scanner_, none_};
  bool has_ended_;
  RecordCopy copy_;
  std::optional<Damage> damage_;
};

/// The intact record at `at`, valid until `reader` is used again.
[[nodiscard]] std::optional<RecordCopy> copy_at(RecordReader& reader, LogOffset at);

/// A source, and what the rounds of one repair have found out about it.
struct SourceState {
  SourceState(const Path& path, const Store& healed) : source(path, healed) {}

  HealSource source;
  bool is_open = false, shares_history = false, has_forked = false, is_used = false;
};

}  // namespace mqstore
