#include "mqstore/trim.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/inspect/log_needs.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/journal/moving_out.hpp"
#include "libstore/session/write_session.hpp"
#include "libstore/trim/unfinished_change.hpp"
#include "libstore/verify/wording.hpp"

// The files go oldest first, each durably before the next, and the log's before all others. So
// every state on the way is one that a broker's own expiry also leaves.
namespace mqstore {
namespace {

struct TrimPlan {
  void add_other(Path file, std::int64_t bytes) {
    files.push_back(std::move(file));
    ++report.other_files;
    report.other_bytes += bytes;
  }

  TrimReport report;
  std::vector<Path> files;  ///< In the order in which they go.
};

/// The file with the last entry stays: it alone keeps the counter of a queue that has expired.
void add_expired_queue_files(const QueueVerdict& verdict, TrimPlan& plan) {
  const auto* queue = dynamic_cast<const ConsumeQueue*>(&verdict.stored());
  if (queue == nullptr || queue->files().members().size() < 2 || verdict.end.value == 0) return;
  const std::int64_t first_kept =
      std::min({queue->first_slot_from(plan.report.log_start), queue->slot_of(verdict.end - 1),
                queue->end_slot() - 1});
  const io::FileChain& files = queue->files();
  for (const auto& member : files.members()) {
    if (member.start + files.file_bytes() > first_kept * entry_bytes(queue->kind())) return;
    plan.add_other(files.path_of(member), member.size);
  }
}

void add_expired_index_files(const Store& store, TrimPlan& plan) {
  const KeyIndex index(store);
  for (const IndexFile& file : index.files()) {
    if (&file == &index.files().back() || file.header.end_offset >= plan.report.log_start) return;
    plan.add_other(file.path, file.size);
  }
}

void check_trim_destination(const Store& store, const Path& directory) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorKind::bad_input, "the files cannot be moved to {}: {}", directory.native(), why);
  };
  std::vector<Path> own = store.log_directories();
  own.insert(own.end(), {store.root(), store.dledger_directory().value_or(store.root())});
  for (const Path& place : own) {
    if (io::relative_within(io::resolved(directory), io::resolved(place))) {
      refuse("it is inside the store; name a directory outside");
    }
  }
  if (!io::is_present(directory.parent_path() / ".")) {
    refuse("the directory above it does not exist; is its disk mounted?");
  }
  if (io::is_present(directory) && !io::is_present(directory / "."))
    refuse("it is not a directory");
  if (io::is_present(directory / "checkpoint") || io::is_present(directory / "lock")) {
    refuse("it is a store; name an empty directory");
  }
}

void plan_moves(const Store& store, const Path& directory, TrimPlan& plan) {
  const StoreParts parts(store);
  const Path disk = nearest_present(directory);
  const std::uint64_t device = io::status_of(disk).value_or(io::FileStatus{}).device;
  for (const Path& file : plan.files) {
    const Path target = path_below(directory, parts.name_of(file));
    if (io::is_present(target)) {
      fail(ErrorKind::bad_input,
           "{} exists already, and is not overwritten; name another directory", target.native());
    }
    const io::FileStatus status = io::status_of(file).value_or(io::FileStatus{});
    if (status.device != device) plan.report.needed_bytes += status.size;
  }
  if (const std::int64_t free = io::disk_space_at(disk).free; free < plan.report.needed_bytes) {
    fail(ErrorKind::io,
         "{} has {} free, but the files need {}; free some space there, or trim less",
         disk.native(), quantity(free, "byte"), plan.report.needed_bytes);
  }
  if (!plan.files.empty() && plan.report.needed_bytes == 0) {
    store.warn(fmt::format("{} is on the store's own disk, so moving the files frees no space",
                           directory.native()));
  }
}

TrimPlan make_trim_plan(const Store& store, const TrimChoices& choices) {
  const ConsumerOffsets offsets(store);
  const QueueViews queues(store, {.reading = Reconciliation::Reading::gaps});
  const LogNeeds needs(queues, offsets, choices, LogNeeds::Effort::exact);
  TrimPlan plan{{.segments = std::ssize(needs.unneeded),
                 .log_start = needs.kept_from,
                 .held_by = needs.held_by}};
  for (const Segment& segment : needs.unneeded) {
    plan.files.push_back(segment.path);
    plan.report.bytes += segment.file_bytes;
  }
  for (const QueueVerdict& queue : queues.source().queues) add_expired_queue_files(queue, plan);
  add_expired_index_files(store, plan);
  if (!choices.move_to.empty()) plan_moves(store, choices.move_to, plan);
  return plan;
}

/// Returns the choices with an absolute destination.
TrimChoices checked_trim_choices(const Store& store, TrimChoices choices) {
  refuse_other_unfinished_change(
      store, [](const Manifest& manifest) { return !manifest.kept_in.empty(); });
  if (choices.move_to.empty()) return choices;
  choices.move_to = io::normal(choices.move_to);
  check_trim_destination(store, choices.move_to);
  return choices;
}

void count_moved(const Manifest& manifest, TrimReport& report) {
  for (const Change& change : manifest.changes) {
    ++(is_in_log(change) ? report.segments : report.other_files);
    (is_in_log(change) ? report.bytes : report.other_bytes) += change.before.size;
  }
}

/// Nothing if the disk is too full to make the lock file. Nobody can hold a lock that is not there.
std::unique_ptr<WriteSession> lock_unless_full(Store& store) {
  using Role = WriteSession::Role;
  try {
    return std::make_unique<WriteSession>(store,
                                          std::initializer_list<Role>{Role::log, Role::dispatch});
  } catch (const Error& error) {
    const io::DiskSpace disk = io::disk_space_at(store.root());
    const bool has_lock_file =
        io::status_of(store.root() / "lock").value_or(io::FileStatus{}).size > 0;
    if (error.kind() != ErrorKind::io || has_lock_file || (disk.free > 0 && disk.has_free_inodes)) {
      throw;
    }
    return nullptr;
  }
}

}  // namespace

TrimReport plan_trim(const Path& store_path, const TrimChoices& choices,
                     const StoreOptions& options) {
  const Store store(store_path, options, Store::Access::write);
  const TrimChoices checked = checked_trim_choices(store, choices);
  if (store.is_live()) store.warn("the store is in use; stop the broker before the trim");
  if (Journal::find_unfinished(store)) store.warn("an interrupted trim would be finished first");
  return make_trim_plan(store, checked).report;
}

TrimReport trim(const Path& store_path, const TrimChoices& choices, const StoreOptions& options) {
  Store store(store_path, options, Store::Access::write);
  const auto session = lock_unless_full(store);
  const TrimChoices checked = checked_trim_choices(store, choices);
  std::vector<Manifest> finished;
  if (session) {
    session->sync_everything();
    if (const auto journal = session->finish_interrupted()) finished.push_back(journal->manifest());
  }
  if (!checked.move_to.empty()) {
    if (auto moved = finish_moving_out(store, checked.move_to)) finished.push_back(*moved);
  }

  TrimPlan plan = make_trim_plan(store, checked);
  if (!plan.files.empty()) withdraw_close_record(store);
  if (checked.move_to.empty()) {
    std::int64_t done = 0;
    const std::int64_t total = plan.report.bytes + plan.report.other_bytes;
    for (const Path& file : plan.files) {
      done += io::status_of(file).value_or(io::FileStatus{}).size;
      io::remove_path(file);
      io::sync_directory(file.parent_path());
      store.report_progress(done, total);
    }
  } else if (!plan.files.empty()) {
    move_out_to(store, checked.move_to, plan.files,
                {{"trim", checked.move_to,
                  fmt::format("move {} and {} here", quantity(plan.report.segments, "segment"),
                              quantity(plan.report.other_files, "other file"))}});
  }
  for (const Manifest& manifest : finished) count_moved(manifest, plan.report);
  return plan.report;
}

}  // namespace mqstore
