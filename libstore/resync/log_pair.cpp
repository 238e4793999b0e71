#include "libstore/resync/log_pair.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/shell_word.hpp"
#include "formats/utf8.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/queue/queues_end.hpp"

namespace mqstore {
namespace {

void open_master_log(LogPair& pair) {
  const CommitLog found(pair.master);
  if (found.segments().empty() || !probe_last(found)) {
    fail(ErrorKind::bad_input,
         "the master {} has no message, so there is nothing to copy. Give the replica as the first "
         "argument, and the master after --from; if its CommitLog is elsewhere, pass --master-conf",
         printable(pair.master.root().native()));
  }
  const LogOffset end = find_end_of_log(found);
  const bool is_live = found.is_live();
  pair.master_span = {found.start(), end};
  pair.has_torn_master = !is_live && found.end_of_content() > end;

  std::vector<Segment> shown;
  for (Segment segment : found.segments()) {
    const std::int64_t bytes = segment.end - segment.start;
    // One spare segment may follow the last record.
    if (segment.start >= end && (segment.start - end >= bytes || segment.file_bytes != bytes))
      break;
    if (segment.end > end && (is_live || pair.has_torn_master)) {
      segment.source = segment.path;
      segment.file_bytes = bytes;
      segment.layers = {{{std::max<std::int64_t>(end - segment.start, 0), bytes}}};
    }
    shown.push_back(std::move(segment));
  }
  pair.master_log = std::make_unique<CommitLog>(pair.master, &shown);
}

void open_replica_log(LogPair& pair) {
  const CommitLog found(pair.replica);
  const std::int64_t wanted = pair.master_log->segment_bytes();
  std::vector<Segment> shown = found.segments();
  const auto& configured = pair.replica.settings().segment_bytes;
  // A lone file that was cut short does not show the size that it had.
  const bool was_cut = shown.size() == 1 && shown[0].file_bytes < wanted &&
                       shown[0].start.value % wanted == 0 &&
                       (configured ? configured == wanted
                                   : found.end_of_content() + record_layout::kMinBytes >
                                         shown[0].start + shown[0].file_bytes);
  if (was_cut) shown[0].end = shown[0].start + wanted;
  const bool has_conf = !pair.replica.options().broker_conf.empty();
  if (!was_cut && found.segment_bytes() != wanted && (!shown.empty() || has_conf)) {
    fail(ErrorKind::bad_input,
         "the master's segments have {} bytes, but {} {}. A replica needs the "
         "mappedFileSizeCommitLog of its master",
         wanted, shown.empty() ? "the replica's conf gives them" : "the replica's have",
         found.segment_bytes());
  }
  pair.replica_log = std::make_unique<CommitLog>(pair.replica, &shown);
  const CommitLog& log = *pair.replica_log;
  const bool has_records = !shown.empty() && probe_last(log);
  pair.replica_span = {log.start(), has_records ? find_end_of_log(log) : log.start()};
}

}  // namespace

LogPair::LogPair(const Store& replica_store, const Store& master_store, Path dledger)
    : replica(replica_store), master(master_store), replica_dledger(std::move(dledger)) {
  open_master_log(*this);
  open_replica_log(*this);
  master_epochs = read_epochs(master).epochs();
  replica_epochs = read_epochs(replica).epochs();
  if (!master_epochs.empty() && !replica_epochs.empty()) {
    common = common_point(replica_epochs, replica_span.end, master_epochs, master_span.end);
  }
  dispatched = std::min(end_of_queues(replica, replica_span.begin), replica_span.end);
}

const Segment* LogPair::own_segment(LogOffset start) const {
  const Segment* segment = replica_log->segment_at_or_after(start);
  return segment != nullptr && segment->start == start ? segment : nullptr;
}

Path LogPair::target_of(const Segment& segment) const {
  if (const Segment* own = own_segment(segment.start)) return own->path;
  const std::string name = io::FileChain::name_for(segment.start.value);
  if (segment.is_dledger) return replica_dledger / "data" / name;
  return replica.directory_for_new_segment(segment.start, segment.end - segment.start) / name;
}

LogOffset LogPair::boundary_before(LogOffset offset) const {
  offset = std::clamp(offset, master_span.begin, master_span.end - 1);
  const LogOffset start = master_log->segment_at_or_after(offset)->start;
  for (std::int64_t back = 16 * kKiB; offset - back > start; back *= 16) {
    Scanner scanner(*master_log, offset - back, offset);
    if (scanner.seek()) return scanner.position();
  }
  return std::min(start, offset);
}

std::string LogPair::healing_command() const {
  return command_for(master, "repair", "--from " + shell_word(replica.root().native()));
}

io::File open_master_segment(const Segment& segment) {
  auto file = io::File::open_if_present(segment.path);
  if (!file) throw SegmentExpired();
  return std::move(*file);
}

}  // namespace mqstore
