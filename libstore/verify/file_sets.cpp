#include "libstore/verify/file_sets.hpp"

#include <algorithm>

#include "libstore/io/directory.hpp"
#include "libstore/layout/segment_head.hpp"

namespace mqstore {
namespace {

/// After a clean stop, most brokers recover from the third-last file.
constexpr std::int64_t kMostSpareSegments = 2;

void add_strays(const std::vector<std::string>& strays, const Path& last_file,
                const ComparedQueue* queue, std::vector<FileFault>& faults) {
  for (const std::string& name : strays) {
    const Path path = name;
    const io::FileStatus status = io::status_of(path).value_or(io::FileStatus{});
    const bool sorts_last = name == strays.back() && path.filename() > last_file.filename();
    faults.push_back(
        {FileFault::Kind::stray, path, status.size, 0, status.is_directory, sorts_last, {}, queue});
  }
}

void check_segments(const CommitLog& log, const LogFacts& facts, std::vector<FileFault>& faults) {
  const auto& segments = log.segments();
  const std::int64_t right_bytes = right_segment_bytes(log, facts);
  LogOffset expected = facts.end;
  std::int64_t spares = 0;
  bool out_of_place = false;
  for (const Segment& segment : segments) {
    if (segment.start > facts.end) {
      out_of_place |= segment.start != expected || ++spares > kMostSpareSegments;
      out_of_place |= segment.is_dledger && segment.start - facts.end > right_bytes;
    }
    expected = segment.end;
    const bool is_wrong = segment.file_bytes != right_bytes;
    if (!is_wrong && !out_of_place) continue;
    const bool sorts_last = &segment == &segments.back() && log.strays().empty();
    faults.push_back({.kind = is_wrong ? FileFault::Kind::wrong_size : FileFault::Kind::surplus,
                      .path = segment.path,
                      .bytes = segment.file_bytes,
                      .right_bytes = right_bytes,
                      .sorts_last = sorts_last,
                      .segment_start = segment.start});
  }
  add_strays(log.strays(), segments.empty() ? Path() : segments.back().path, nullptr, faults);
  for (FileFault& fault : faults) {
    const LogOffset start{start_in_name(fault.path.filename().native()).value_or(-1)};
    fault.may_hold_lost_messages =
        fault.kind == FileFault::Kind::stray && start.value >= 0 && start <= facts.end &&
        (start == facts.end || !facts.spans_between(start, start + right_bytes).empty());
  }
}

void check_queue(const ComparedQueue& queue, std::int64_t right_bytes,
                 std::vector<FileFault>& faults) {
  const io::FileChain& chain = Reconciliation::files_of(queue).files();
  for (const auto& member : chain.members()) {
    if (member.size == right_bytes) continue;
    const bool sorts_last = &member == &chain.members().back() && chain.strays().empty();
    faults.push_back({.kind = FileFault::Kind::wrong_size,
                      .path = chain.path_of(member),
                      .bytes = member.size,
                      .right_bytes = right_bytes,
                      .sorts_last = sorts_last,
                      .queue = &queue});
  }
  if (chain.strays().empty()) return;
  add_strays(chain.strays(),
             chain.members().empty() ? Path() : chain.path_of(chain.members().back()), &queue,
             faults);
}

}  // namespace

std::int64_t right_segment_bytes(const CommitLog& log, const LogFacts& facts) {
  const auto& segments = log.segments();
  // Unless the size of a lone file is all there is to go by, the log has weighed the evidence.
  if (segments.size() != 1 || segments.front().file_bytes != log.segment_bytes()) {
    return log.segment_bytes();
  }
  const Segment& only = segments.front();
  const auto& configured = log.store().settings().segment_bytes;
  const std::int64_t expected = configured.value_or(Settings::kDefaultSegmentBytes);
  const bool is_closed =
      facts.end == only.end && facts.last && facts.last->at + facts.last->size < only.end;
  if (is_closed || expected <= only.file_bytes || only.start.value % expected != 0) {
    return log.segment_bytes();
  }
  // A broker always leaves room for the blank.
  const LogOffset used = facts.torn_tail ? facts.torn_tail->end : facts.end;
  const bool was_cut = configured || only.end - used < record_layout::kBlankBytes ||
                       (facts.torn_tail && facts.torn_tail->cause == Defect::cut_short);
  return was_cut ? expected : log.segment_bytes();
}

std::vector<FileFault> check_file_sets(const Reconciliation& reconciled) {
  std::vector<FileFault> faults;
  check_segments(reconciled.log, reconciled.facts, faults);
  for (const QueueVerdict& queue : reconciled.queues) {
    check_queue(*queue.queue, reconciled.catalog.value().file_bytes(queue.kind()), faults);
  }
  // A file is empty for a moment after its creation.
  if (reconciled.is_live) {
    std::erase_if(faults, [](const FileFault& one) { return one.bytes == 0 && one.sorts_last; });
  }
  return faults;
}

}  // namespace mqstore
