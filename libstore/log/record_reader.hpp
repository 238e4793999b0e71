#pragma once

#include <memory>

#include "libstore/log/scanner.hpp"

namespace mqstore {

/// Reads single records at known offsets. For one thread; `log` must outlive it.
class RecordReader {
 public:
  explicit RecordReader(const CommitLog& log) : log_(log) {}

  [[nodiscard]] const CommitLog& log() const { return log_; }

  /// The intact record that starts at `offset`, valid until the next call; else null.
  [[nodiscard]] const RecordView* at(LogOffset offset);
  /// Why the last at() gave null. After `read_error`, the record may be intact on the disk.
  [[nodiscard]] Defect defect() const { return defect_; }

  /// The mapped bytes from `offset` to the end of its segment, valid until the next call. Empty if
  /// no file has them. Also empty if the record that seems to start there cannot all be read, and
  /// defect() is then `read_error`. Nothing is promised of the bytes after that record.
  [[nodiscard]] std::string_view bytes_from(LogOffset offset);

  /// Throws an io Error if the file was cut short, or a page of the last record has failed since
  /// at(). Call it after copying from a record, before handing the copy on.
  void confirm() const {
    if (mapping_) mapping_->confirm(in_use_);
  }

 private:
  [[nodiscard]] std::string_view mapped_from(LogOffset offset);

  const CommitLog& log_;
  LogOffset start_, end_;
  std::shared_ptr<const io::MappedFile> mapping_;
  RecordView record_;
  io::Extent in_use_;
  Defect defect_ = Defect::none;
};

}  // namespace mqstore
