#include "libstore/resync/log_copy.hpp"

#include <algorithm>
#include <set>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/journal/sparse_bytes.hpp"

// A segment is copied as NAME.part. It becomes NAME once it is durable, with the master's time.
namespace mqstore {
namespace {

constexpr const char *kPartSuffix = ".part", *kSourceFile = "source";
constexpr std::int64_t kCopyStepBytes = 8 * kMiB, kCheckedEndBytes = 4 * kKiB;

Path part_of(Path file) { return file += kPartSuffix; }

}  // namespace

LogCopy::LogCopy(const LogPair& pair, const LogChanges& changes) : pair_(pair), changes_(changes) {
  // A repair keeps the time of each segment that it changes.
  const auto own_files = io::status_of(pair.master.own_path("repair"));
  source_ = fmt::format("mqstore-resync 1\n{}\n{}\n", io::resolved(pair.master.root()).native(),
                        own_files.value_or(io::FileStatus{}).modified_ns);
  is_of_same_source_ =
      io::try_read_file(incoming_directory(pair.replica) / kSourceFile, kMiB).text == source_;
  for (const Segment* segment : changes.added) bytes_to_fetch_ += bytes_lacking(*segment);
  for (const auto& [start, edit] : changes.edits) {
    const std::int64_t used = used_bytes(pair, *edit.segment);
    for (const io::Extent extent : edit.extents) {
      bytes_to_patch_ += std::min(extent.end, used) - std::min(extent.begin, used);
      bytes_edited_ += extent.end - extent.begin;
    }
  }
}

Path LogCopy::waiting_path(const Segment& segment) const {
  return incoming_path(pair_.replica, pair_.target_of(segment));
}

/// A segment that was still being written may have grown without a change of its time.
bool LogCopy::is_fetched(const Segment& segment) const {
  const std::int64_t bytes = segment.end - segment.start;
  const auto status = is_of_same_source_ ? io::status_of(waiting_path(segment)) : std::nullopt;
  if (!status || status->size != bytes || status->modified_ns != segment.modified_ns) return false;
  const io::File theirs = open_master_segment(segment),
                 ours = io::File::open(waiting_path(segment));
  const std::int64_t end = ours.end_of_content(), used = used_bytes(pair_, segment);
  bool is_equal = end <= used;
  const auto note = [&](std::int64_t, std::string_view, std::string_view) { is_equal = false; };
  for_each_difference(&theirs, &ours, {0, std::min(kCheckedEndBytes, used)}, note);
  for_each_difference(&theirs, &ours, {std::max<std::int64_t>(end - kCheckedEndBytes, 0), used},
                      note);
  return is_equal;
}

std::int64_t LogCopy::bytes_lacking(const Segment& segment) const {
  if (is_fetched(segment)) return 0;
  MaybeFile begun = io::File::open_if_present(part_of(waiting_path(segment)));
  if (!begun) begun = io::File::open_if_present(waiting_path(segment));
  return std::max<std::int64_t>(used_bytes(pair_, segment) - (begun ? begun->end_of_content() : 0),
                                0);
}

void LogCopy::check_room() const {
  std::map<std::uint64_t, std::int64_t> by_disk;
  for (const Segment* segment : changes_.added) {
    const Path place = nearest_present(waiting_path(*segment).parent_path());
    std::int64_t& needed = by_disk[io::status_of(place).value_or(io::FileStatus{}).device];
    needed += bytes_lacking(*segment);
    const io::DiskSpace space = io::disk_space_at(place);
    if (space.used == 0 || needed <= space.free_for_root) continue;
    fail(ErrorKind::io,
         "the disk of {} has {} bytes free, too few for the {} bytes of the master's segments. "
         "Nothing was changed; make room, and run the same command again",
         printable(place.native()), space.free_for_root, needed);
  }
}

/// Leaves nothing there but the copies that are wanted, and none as whole that may be out of date.
void LogCopy::prepare_directories() const {
  const Path incoming = incoming_directory(pair_.replica);
  io::make_directory(pair_.replica.prepare_own_path("repair"));
  io::make_directory(incoming);
  std::set<Path> directories{incoming}, wanted{incoming / kSourceFile};
  for (const Path& log : pair_.replica.log_directories()) directories.insert(log / kIncomingInLog);
  for (const Segment* segment : changes_.added) {
    const Path waiting = waiting_path(*segment);
    io::make_directories(waiting.parent_path());
    directories.insert(waiting.parent_path());
    wanted.insert({waiting, part_of(waiting)});
    if (io::is_present(waiting) && !is_fetched(*segment))
      io::rename_path(waiting, part_of(waiting));
  }
  for (const Path& directory : directories) {
    if (!io::is_present(directory)) continue;
    for (const auto& file : io::list_directory(directory)) {
      if (!wanted.contains(directory / file.name)) io::remove_path(directory / file.name);
    }
    io::sync_directory(directory);
    io::sync_ancestors(io::normal(directory));
  }
  if (!is_of_same_source_) {
    io::replace_file(incoming / kSourceFile, source_, part_of(incoming / kSourceFile));
  }
}

void LogCopy::fetch(const Segment& segment, std::int64_t& done_bytes) const {
  const Path waiting = waiting_path(segment);
  if (io::is_present(waiting)) return;
  const io::File theirs = open_master_segment(segment);
  const std::int64_t used = used_bytes(pair_, segment), bytes = segment.end - segment.start;
  const std::int64_t lacking = bytes_lacking(segment);
  io::File ours = io::File::open_for_writing(part_of(waiting));
  ours.resize(bytes);
  for (std::int64_t at = 0; at < used; at += kCopyStepBytes) {
    const std::int64_t end = std::min(at + kCopyStepBytes, used);
    copy_range(&theirs, ours, {at, end});
    ours.start_write_back();
    pair_.replica.report_progress(done_bytes + std::max<std::int64_t>(end - (used - lacking), 0),
                                  bytes_to_fetch_);
  }
  copy_range(nullptr, ours, {used, bytes});
  done_bytes += lacking;
  io::Attributes attributes = io::attributes_of(ours.path());
  attributes.modified_ns = segment.modified_ns;  // A broker expires a segment by its time.
  io::set_attributes(ours.path(), attributes);
  ours.sync();
  io::rename_path(ours.path(), waiting);
}

void LogCopy::fetch() {
  has_fetched_ = true;
  if (changes_.added.empty() && !io::is_present(incoming_directory(pair_.replica))) return;
  check_room();
  prepare_directories();
  std::int64_t done_bytes = 0;
  std::set<Path> directories;
  for (const Segment* segment : changes_.added) {
    fetch(*segment, done_bytes);
    directories.insert(waiting_path(*segment).parent_path());
  }
  for (const Path& directory : directories) io::sync_directory(directory);
}

std::vector<Segment> LogCopy::future_log() const {
  std::vector<Segment> segments;
  const std::set<const Segment*> removed(changes_.removed.begin(), changes_.removed.end());
  for (const Segment& own : pair_.replica_log->segments()) {
    if (own.start < pair_.master_span.begin && !removed.contains(&own)) segments.push_back(own);
  }
  for (const Segment& theirs : pair_.master_log->segments()) {
    const Segment* own = pair_.own_segment(theirs.start);
    if (theirs.start >= pair_.master_span.end) break;
    if (own == nullptr && has_fetched_) {
      segments.push_back({theirs.start, theirs.end, waiting_path(theirs), theirs.end - theirs.start,
                          theirs.modified_ns, theirs.is_dledger});
    } else {
      segments.push_back(own == nullptr || changes_.edits.contains(theirs.start) ? theirs : *own);
    }
  }
  return segments;
}

void LogCopy::stage(JournalDraft& draft) const {
  // From the newest down, so that the log has no gap at any step.
  for (auto own = changes_.removed.rbegin(); own != changes_.removed.rend(); ++own) {
    draft.move_out((*own)->path);
  }
  for (const auto& [start, edit] : changes_.edits) {
    const Path target = pair_.target_of(*edit.segment);
    const io::File theirs = open_master_segment(*edit.segment);
    const std::int64_t used = used_bytes(pair_, *edit.segment);
    io::File staged = io::File::open_for_writing(draft.staged(target));
    for (const io::Extent extent : edit.extents) {
      copy_range(&theirs, staged, {extent.begin, std::min(extent.end, used)});
    }
    draft.edit(target, edit.segment->end - start, edit.extents);
  }
  for (const Segment* segment : changes_.added) draft.move_in(pair_.target_of(*segment));
  for (const Path& stray : changes_.strays) draft.remove(stray);
}

}  // namespace mqstore
