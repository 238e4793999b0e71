#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "libstore/io/file.hpp"
#include "libstore/layout/store.hpp"
#include "mqstore/error.hpp"

namespace mqstore {

class CommitLog;

/// Adds bytes at the end of a plain log. It writes through the file, not a mapping: a full disk is
/// then an error instead of a signal, and no page is read only to be overwritten.
///
/// One thread at a time may write, while any others call sync() and end().
class LogWriter {
 public:
  /// `end` is the end of `log`, with only zeros after it.
  LogWriter(const CommitLog& log, LogOffset end);

  [[nodiscard]] LogOffset end() const;
  [[nodiscard]] std::int64_t segment_bytes() const { return segment_bytes_; }
  /// How many bytes of records still fit in the current segment, before its blank.
  [[nodiscard]] std::int64_t room() const;

  /// Whole records, at most room() bytes. If this throws, none of them is in the log.
  void write(std::string_view records);
  /// Closes the current segment with a blank.
  void roll();

  /// Returns once the log is durable up to `offset`. Callers that arrive during a sync share the
  /// next one. After a failed sync nothing is known of the disk, so every later one fails too.
  void sync(LogOffset offset);

 private:
  void open_segment();
  void advance(std::int64_t bytes);

  const Store& store_;
  std::int64_t segment_bytes_;

  mutable std::mutex state_mutex_;
  std::shared_ptr<io::File> file_;
  LogOffset end_;

  std::mutex sync_mutex_;
  LogOffset synced_;
  std::exception_ptr sync_failure_;
};

}  // namespace mqstore
