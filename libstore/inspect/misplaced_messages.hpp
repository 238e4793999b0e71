#pragma once

#include "libstore/io/read_errors.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/log/scanner.hpp"

namespace mqstore {

/// Counts the whole messages that lie in a log's files, but not at their place, and that neither
/// that log nor `other` has. A scan passes over them. Both logs must outlive it.
class MisplacedMessages {
 public:
  MisplacedMessages(const CommitLog& log, const CommitLog& other) : own_(log), other_(other) {}

  void search(const Damage& damage);
  /// Searches the files and folders in the log's directories that are no segment.
  void search_strays();

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] bool has_read_errors() const { return !failed_.empty(); }

 private:
  void search_stray(const Path& path);
  /// `start` is the log offset of the file, if it is a segment.
  void search_file(const Path& path, io::Extent part, std::optional<LogOffset> start);

  RecordReader own_, other_;
  io::ReadErrors failed_;
  std::int64_t count_ = 0;
};

}  // namespace mqstore
