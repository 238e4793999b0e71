#include "libstore/log/log_writer.hpp"

#include <algorithm>
#include <array>

#include "formats/invariant.hpp"
#include "formats/record_encoder.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/commit_log.hpp"

namespace mqstore {
namespace {

/// Where the segment is if it exists, else where a broker would put it.
Path segment_path(const Store& store, LogOffset start, std::int64_t segment_bytes) {
  const std::string name = io::FileChain::name_for(start.value);
  for (const Path& directory : store.log_directories()) {
    if (io::is_present(directory / name)) return directory / name;
  }
  const auto& writable = store.settings().log_directories;
  return writable[static_cast<std::size_t>(start.value / segment_bytes) % writable.size()] / name;
}

}  // namespace

LogWriter::LogWriter(const CommitLog& log, LogOffset end)
    : store_(log.store()), segment_bytes_(log.segment_bytes()), end_(end), synced_(end) {}

LogOffset LogWriter::end() const {
  const std::lock_guard lock(state_mutex_);
  return end_;
}

std::int64_t LogWriter::room() const {
  return segment_bytes_ - end_.value % segment_bytes_ - record_layout::kBlankBytes;
}

void LogWriter::open_segment() {
  if (file_) return;
  const Path path = segment_path(store_, end_ - end_.value % segment_bytes_, segment_bytes_);
  io::make_directories(path.parent_path());
  auto file = std::make_shared<io::File>(io::File::open_for_writing(path));
  if (file->size() < segment_bytes_) {
    file->resize(segment_bytes_);
    file->sync();
    io::sync_directory(path.parent_path());
  }
  const std::lock_guard lock(state_mutex_);
  file_ = std::move(file);
}

void LogWriter::advance(std::int64_t bytes) {
  const std::lock_guard lock(state_mutex_);
  end_ = end_ + bytes;
}

void LogWriter::write(std::string_view records) {
  assert_that(std::ssize(records) <= std::max<std::int64_t>(room(), record_layout::kBlankBytes),
              "what is written fits in the segment");
  if (records.empty()) return;
  open_segment();
  const std::int64_t within = end_.value % segment_bytes_;
  try {
    file_->write_at(within, records);
  } catch (const Error&) {
    // Some whole records may have been written, and the caller is about to report that none did.
    file_->erase({within, within + std::ssize(records)});
    throw;
  }
  advance(std::ssize(records));
}

void LogWriter::roll() {
  const std::int64_t bytes_left = room() + record_layout::kBlankBytes;
  std::array<char, record_layout::kBlankBytes> blank{};
  encode_blank(blank.data(), bytes_left);
  write({blank.data(), blank.size()});
  // The next segment must not reach the disk before this one, or a power cut would leave a hole.
  sync(end_);
  const std::lock_guard lock(state_mutex_);
  file_.reset();
  end_ = end_ + (bytes_left - record_layout::kBlankBytes);
}

void LogWriter::sync(LogOffset offset) {
  const std::lock_guard syncing(sync_mutex_);
  if (sync_failure_) std::rethrow_exception(sync_failure_);
  if (synced_ >= offset) return;
  std::unique_lock state(state_mutex_);
  const auto file = file_;
  const LogOffset end = end_;
  state.unlock();
  try {
    if (file) file->sync();
  } catch (const Error&) {
    sync_failure_ = std::current_exception();
    throw;
  }
  synced_ = end;
}

}  // namespace mqstore
