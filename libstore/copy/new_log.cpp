#include "libstore/copy/new_log.hpp"

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/io/attributes.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kCopyBlockBytes = 2 * kMiB;

Path new_segment_path(const Store& store, LogOffset start) {
  return store.settings().log_directories.front() / io::FileChain::name_for(start.value);
}

}  // namespace

NewLog::NewLog(const Store& store, LogOffset start)
    : store_(store),
      log_(store),
      segment_bytes_(log_.segment_bytes()),
      // With both, work for which no thread can start is done when it is waited for.
      launch_(store.thread_count() > 1 ? std::launch::async | std::launch::deferred
                                       : std::launch::deferred),
      writer_(log_, start),
      queues_(store, store.root()),
      start_(start),
      end_(start),
      segment_end_(start + segment_bytes_),
      sync_asked_(start) {
  queues_.write_database_too();
  if (store.settings().index_enabled) index_.emplace(store, KeyIndex(store));
  // A broker that finds no segment deletes all queues, and with them their counters.
  const Path first = new_segment_path(store, start);
  io::File::open_for_writing(first).resize(segment_bytes_);
  unsynced_.add_file(first);
  unsynced_.add_directory(first.parent_path());
}

std::pair<std::span<char>, LogOffset> NewLog::extend(const RecordView& like) {
  const std::int64_t needed = like.size() + record_layout::kBlankBytes;
  if (needed > segment_bytes_) {
    fail(ErrorKind::bad_input,
         "a record of topic '{}' has {} bytes, and does not fit a segment of {} bytes; choose a "
         "larger size. Later records may be larger, up to maxMessageSize ({})",
         printable(like.topic()), like.size(), segment_bytes_, store_.settings().max_message_bytes);
  }
  if (needed > segment_end_ - end_) {
    hand_over(true);
    end_ = std::exchange(segment_end_, segment_end_ + segment_bytes_);
  } else if (filling_.records.size() >= kCopyBlockBytes) {
    hand_over(false);
  }
  last_time_ = like.store_timestamp();
  const std::size_t size = like.bytes().size();
  return {{filling_.records.extend(size), size}, std::exchange(end_, end_ + like.size())};
}

void NewLog::wait() {
  if (writing_.valid()) writing_.get();
  if (dispatching_.valid()) dispatching_.get();
  if (queues_.problem().empty()) return;
  fail(ErrorKind::damaged, "the queues of the copy cannot be made: {}", queues_.problem());
}

void NewLog::hand_over(bool closes_segment) {
  wait();
  const LogOffset written = writer_.end();
  if (written - sync_asked_ >= io::kBytesWorthSyncingAhead &&
      (!syncing_.valid() ||
       syncing_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout)) {
    if (syncing_.valid()) syncing_.get();
    syncing_ = std::async(launch_, [this, written] { writer_.sync(written); });
    sync_asked_ = written;
  }
  std::swap(filling_, handed_over_);
  filling_.records.clear();
  filling_.batch.clear();
  writing_ = std::async(launch_, [this, closes_segment, written, time = last_time_] {
    writer_.write(handed_over_.records.view());
    if (!closes_segment) return;
    writer_.roll();
    set_segment_time(written, time);
  });
  dispatching_ = std::async(launch_, [this] {
    queues_.dispatch(handed_over_.batch);
    if (index_) index_->dispatch(handed_over_.batch);
  });
}

void NewLog::set_time(const Path& file, Timestamp time) {
  constexpr std::int64_t kNsInMillisecond = 1'000'000;
  if (time <= 0) return;
  io::Attributes attributes = io::attributes_of(file);
  attributes.modified_ns = std::min(time, runtime::now()) * kNsInMillisecond;
  io::set_attributes(file, attributes);
  unsynced_.add_file(file);
}

void NewLog::set_segment_time(LogOffset within, Timestamp time) {
  set_time(new_segment_path(store_, within - within.value % segment_bytes_), time);
}

// Up to 5.1.0, a broker that looks for a time picks the queue file by the file's own time.
void NewLog::set_times_of_queue_files() {
  if (store_.has_rocksdb_queues()) return;
  const CommitLog written(store_);
  RecordReader records(written);
  const QueueCatalog catalog(store_);
  for (const QueueKey& key : catalog.queues()) {
    const ConsumeQueue queue = catalog.open(key);
    const io::FileChain& files = queue.files();
    for (std::size_t i = 1; i < files.members().size(); ++i) {
      const QueueEntry last = queue.entry(files.members()[i].start / entry_bytes(queue.kind()) - 1);
      if (const RecordView* record = records.at(last.log_offset)) {
        set_time(files.path_of(files.members()[i - 1]), record->store_timestamp());
      }
    }
  }
}

void NewLog::close() {
  hand_over(false);
  wait();
  if (syncing_.valid()) syncing_.get();
  syncing_ = std::async(launch_, [this] { writer_.sync(end_); });
  queues_.sync();
  if (index_) index_->sync();
  syncing_.get();
  set_segment_time(end_, last_time_);
  set_times_of_queue_files();
  unsynced_.sync();
  write_checkpoint(store_, Checkpoint::closed(last_time_, KeyIndex(store_).end_time(), end_));
}

}  // namespace mqstore
