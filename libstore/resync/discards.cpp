#include "libstore/resync/discards.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/message_json_writer.hpp"
#include "libstore/inspect/log_difference.hpp"
#include "libstore/inspect/misplaced_messages.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/resync/dledger_peer.hpp"
#include "libstore/resync/master_check.hpp"
#include "libstore/search/match.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

/// The stretches in which records of the replica may change. Each starts at a record of the master.
std::vector<LogRange> changed_ranges(const LogPair& pair, const LogChanges& changes) {
  // The record after a difference helps to judge it.
  constexpr std::int64_t kMarginBytes = 8 * kMiB;
  std::vector<io::Extent> spans;
  for (const Segment* own : changes.removed)
    io::add_extent(spans, {own->start.value, own->end.value});
  for (const auto& [start, edit] : changes.edits) {
    for (const io::Extent extent : edit.extents) {
      const LogOffset begin = start + extent.begin;
      const bool is_near =
          !spans.empty() && spans.back().begin <= begin.value && begin.value <= spans.back().end;
      io::add_extent(spans, {is_near ? begin.value : pair.boundary_before(begin).value,
                             start.value + extent.end + kMarginBytes});
    }
  }
  std::vector<LogRange> ranges;
  const LogOffset end = std::max(pair.replica_span.end, pair.replica_log->end_of_content());
  for (const io::Extent span : spans) {
    const LogRange range{{span.begin}, std::min(LogOffset{span.end}, end)};
    if (range.from < range.until) ranges.push_back(range);
  }
  return ranges;
}

/// Takes the differences in log order, by the table in the header.
class DifferenceJudge {
 public:
  DifferenceJudge(const LogPair& pair, ResyncReport& report) : pair_(pair), report_(report) {}

  void add(const LogDifference& difference) {
    using Kind = LogDifference::Kind;
    if (difference.begin != run_end_) finish_run();
    run_end_ = difference.end;
    const std::int64_t messages = difference.here.messages;
    if (difference.there.content == LogDifference::Content::damage) {
      refuse_damaged_master(pair_,
                            fmt::format("is damaged at log offset {}{}", difference.begin.value,
                                        messages > 0 ? ", where the replica is intact" : ""));
    }
    if (difference.kind == Kind::erased_here) {
      fail(ErrorKind::bad_input,
           "the replica has erased the message at log offset {}, and a resync would bring it back. "
           "Nothing was changed. Run the same erase on the master first",
           difference.begin.value);
    }
    const bool is_older = difference.begin < pair_.master_span.begin;
    if (!is_older &&
        (difference.kind == Kind::fork || (messages > 0 && is_past_common(difference)))) {
      is_run_forked_ = true;
      if (!report_.fork_offset) report_.fork_offset = difference.begin;
    }
    if (is_older) {
      older_ += messages;
    } else if (difference.kind == Kind::stand_ins_there && messages > 0) {
      stand_ins_at_ = stand_ins_at_.value_or(difference.begin);
    } else if (difference.kind == Kind::altered) {
      altered_.add(std::to_string(difference.begin.value));
    } else if (difference.kind == Kind::only_here && !is_run_forked_) {
      longer_ += messages;
    }
    if (!is_older && (difference.kind == Kind::fork || difference.kind == Kind::only_here)) {
      cut_at_ = std::min(cut_at_, difference.begin);
    }
  }

  void finish(std::int64_t misplaced) {
    finish_run();
    if (pair_.common && report_.fork_offset > pair_.common && is_of_older_epoch()) {
      report_.fork_offset = pair_.common;
    }
    if (pair_.replica.dledger_directory()) check_dledger_cut();
    if (longer_ > 0 && pair_.has_torn_master && !report_.fork_offset) {
      refuse_damaged_master(
          pair_,
          fmt::format("has a torn tail at log offset {}, and the replica has {} from there on",
                      pair_.master_span.end.value, quantity(longer_, "intact message")));
    }
    if (longer_ > 0) {
      warn(
          "replica-ahead", pair_.master_span.end,
          fmt::format(
              "the replica continues for {} after the master's end. The master has probably lost "
              "them, and a resync takes them out of the only log that has them",
              quantity(longer_, "message")),
          fmt::format("heal the master instead, while it is stopped: {}", pair_.healing_command()));
    }
    if (misplaced > 0) {
      warn("misplaced", std::nullopt,
           fmt::format("the replica has {} in misnamed files or inside damaged data, which neither "
                       "log has. The master may have lost them",
                       quantity(misplaced, "whole message")),
           fmt::format("put them in their place first, and then compare the two: {}",
                       command_for(pair_.replica, "repair")));
    }
    if (older_ > 0) {
      warn("older-dropped", pair_.replica_span.begin,
           fmt::format("the replica loses {} that the master has let expire, since they do not "
                       "connect to the master's log without a gap or damage",
                       quantity(older_, "old message")));
    }
    if (altered_.count() > 0) {
      warn("record-altered", std::nullopt,
           fmt::format("the same message has other bytes in the two logs, and no CRC tells which "
                       "are right, at log offset {}. The master's are taken",
                       altered_.text()),
           "compare the saved message with the master's");
    }
  }

 private:
  [[nodiscard]] bool is_of_older_epoch() const {
    return pair_.master_epochs.back() != pair_.replica_epochs.back();
  }

  [[nodiscard]] bool has_later_term() const {
    return last_term(*pair_.master_log, pair_.master_span.end) >
           last_term(*pair_.replica_log, pair_.replica_span.end);
  }

  /// Within one epoch, a master that ends early has lost its end.
  [[nodiscard]] bool is_past_common(const LogDifference& difference) const {
    if (pair_.replica.dledger_directory()) {
      return difference.kind == LogDifference::Kind::only_here && has_later_term();
    }
    return pair_.common && difference.begin >= *pair_.common && is_of_older_epoch();
  }

  /// A run is a row of differences with no equal record between them.
  void finish_run() {
    if (stand_ins_at_ && !is_run_forked_) {
      refuse_damaged_master(
          pair_, fmt::format("has stand-ins at log offset {}, where the replica has the messages",
                             stand_ins_at_->value));
    }
    stand_ins_at_.reset();
    is_run_forked_ = false;
  }

  /// A shortened node can help to elect a leader that lacks committed entries.
  void check_dledger_cut() const {
    if (cut_at_ == kNoLimit) return;
    const LogOffset committed = committed_end(pair_.replica);
    const bool is_committed = committed != kNoLimit && cut_at_ < committed;
    if (!is_committed && has_later_term()) return;
    fail(ErrorKind::bad_input,
         "from log offset {} on, the replica has DLedger entries that the peer lacks, and {}. They "
         "are not cut. Use the leader as the peer; or if the peer has lost them, run '{}'",
         cut_at_.value, is_committed ? "they are committed" : "the peer has no later term",
         pair_.healing_command());
  }

  void warn(const char* code, std::optional<LogOffset> at, std::string message,
            std::string fix = {}) {
    report_.warnings.push_back({Severity::warning, code, pair_.replica.root(),
                                at ? std::optional(at->value) : std::nullopt, std::move(message),
                                std::move(fix)});
  }

  const LogPair& pair_;
  ResyncReport& report_;
  LogOffset run_end_{-1}, cut_at_ = kNoLimit;
  bool is_run_forked_ = false;
  std::optional<LogOffset> stand_ins_at_;
  std::int64_t older_ = 0, longer_ = 0;
  NameList altered_;
};

}  // namespace

Discards::Discards(const LogPair& pair, const LogChanges& changes, ResyncReport& report)
    : pair_(pair), strays_(changes.strays), ranges_(changed_ranges(pair, changes)) {
  DifferenceJudge judge(pair, report);
  LogOffset first = kNoLimit;
  std::uint32_t digest = 0;
  const auto count = [&](const RecordView& record) {
    ++report.discarded;
    bytes_ += record.size();
    first = std::min(first, record.log_offset());
    digest = digest * 31 + static_cast<std::uint32_t>(masked_crc32(record.bytes()));
  };
  judge.finish(for_each(count, [&](const LogDifference& difference) { judge.add(difference); }));
  // Named by its content, so that a second run writes the same file, and replaces no other.
  if (report.discarded == 0) return;
  report.saved_to =
      pair.replica.own_path("discarded") / fmt::format("{}-{:08x}.jsonl", first.value, digest);
}

std::int64_t Discards::for_each(
    const std::function<void(const RecordView&)>& visit,
    const std::function<void(const LogDifference&)>& on_difference) const {
  const CommitLog &ours = *pair_.replica_log, &theirs = *pair_.master_log;
  const auto on_message = [&](const RecordView& record, bool is_replicas) {
    if (is_replicas) visit(record);
  };
  MisplacedMessages misplaced(ours, theirs, visit);
  for (const LogRange range : ranges_) {
    const LogRange in_log{range.from, std::min(range.until, pair_.replica_span.end)};
    if (in_log.from < in_log.until && !pair_.is_replica_empty()) {
      for_each_difference(ours, theirs, {.range = in_log, .on_message = on_message},
                          [&](const LogDifference& difference) {
                            on_difference(difference);
                            return true;
                          });
    }
    misplaced.search(range);
  }
  for (const Path& stray : strays_) misplaced.search_stray(stray);
  return misplaced.count();
}

void Discards::save(const Path& file) const {
  io::make_directory(pair_.replica.prepare_own_path("discarded"));
  const Path scratch = Path(file) += ".part";
  io::remove_path(scratch);
  io::File out = io::File::open_for_writing(scratch);
  MessageJsonWriter writer;
  Buffer lines;
  std::string body;
  std::int64_t written = 0;
  const auto flush = [&] {
    out.write_at(written, lines.view());
    written += std::ssize(lines.view());
    lines.clear();
  };
  const std::optional<Pending> not_pending;
  const auto write = [&](const RecordView& record) {
    const Match match(record, not_pending, body);
    writer.write(lines, record, {{match.body(), !match.body_problem().empty()}});
    if (std::ssize(lines.view()) >= kMiB) flush();
  };
  for_each(write, [](const LogDifference&) {});
  flush();
  out.sync();
  io::rename_path(scratch, file);
  io::sync_directory(file.parent_path());
  io::sync_directory(file.parent_path().parent_path());
}

}  // namespace mqstore
