#pragma once

#include <functional>

#include "libstore/io/read_errors.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {

/// Counts the whole messages that lie in a log's files, but not at their place, and that neither
/// that log nor `other` has. A scan passes over them. Both logs must outlive it.
class MisplacedMessages {
 public:
  using Visit = std::function<void(const RecordView&)>;

  /// `visit` sees each one that is counted.
  MisplacedMessages(const CommitLog& log, const CommitLog& other, Visit visit = {})
      : own_(log), other_(other), visit_(std::move(visit)) {}

  void search(LogRange range);
  /// Searches the files and folders in the log's directories that are no segment.
  void search_strays();
  void search_stray(const Path& path);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] bool has_read_errors() const { return !failed_.empty(); }

 private:
  /// `start` is the log offset of the file, if it is a segment.
  void search_file(const Path& path, io::Extent part, std::optional<LogOffset> start);

  RecordReader own_, other_;
  Visit visit_;
  io::ReadErrors failed_;
  std::int64_t count_ = 0;
};

}  // namespace mqstore
