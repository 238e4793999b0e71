#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "formats/dledger.hpp"
#include "formats/record.hpp"
#include "libstore/io/file_chain.hpp"
#include "libstore/io/mapped_file.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

struct Segment {
  LogOffset start;
  LogOffset end;  ///< Where the next segment starts, even if this file is short.
  Path path;
  std::int64_t file_bytes = 0;
  std::int64_t modified_ns = 0;
  bool is_dledger = false;
  /// In an overlay: unless this is empty, the segment reads as that file with the layers on it.
  Path source;
  std::vector<io::Layer> layers;
};

/// The start of the segment that holds `at`, in a log whose segments have this size.
[[nodiscard]] inline LogOffset segment_start(LogOffset at, std::int64_t segment_bytes) {
  return at - at.value % segment_bytes;
}

/// The segments that a Scanner reads. Its const functions may be called from several threads.
class SegmentSource {
 public:
  virtual ~SegmentSource() = default;

  /// Sorted by start.
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  /// Whatever lay before this has expired.
  [[nodiscard]] LogOffset start() const;
  /// The segment that covers `offset`, else the first after it; null if there is none.
  [[nodiscard]] const Segment* segment_at_or_after(LogOffset offset) const;

  /// Null if the file has been deleted since it was listed, as a live broker does on expiry.
  [[nodiscard]] virtual std::shared_ptr<const io::Mapping> open(const Segment& segment) const = 0;
  /// Whether a writer may be adding to the log at this moment.
  [[nodiscard]] virtual bool is_live() const = 0;

 protected:
  std::vector<Segment> segments_;
};

/// The segment files of a store, plain and DLedger alike, and a bounded cache of their mappings.
/// Never writes. `store` must outlive it.
class CommitLog final : public SegmentSource {
 public:
  /// With an `overlay`, it has those segments: the log as a repair will leave it.
  explicit CommitLog(const Store& store, const std::vector<Segment>* overlay = nullptr);

  /// Lists the segments again. Pointers to them, and scanners, are invalid afterwards.
  void refresh();

  [[nodiscard]] const Store& store() const { return store_; }
  /// Files in the log's directories that are no segment.
  [[nodiscard]] const std::vector<std::string>& strays() const { return strays_; }
  [[nodiscard]] std::int64_t segment_bytes() const { return segment_bytes_; }

  [[nodiscard]] bool is_live() const override { return store_.is_live(); }
  [[nodiscard]] std::shared_ptr<const io::Mapping> open(const Segment& segment) const override {
    return map(segment);
  }
  [[nodiscard]] std::shared_ptr<const io::MappedFile> map(const Segment& segment) const;

  /// Announces that a stretch is about to be scanned, as far as it lies in one segment.
  void prefetch(LogOffset from, LogOffset until) const;

  /// One past the last byte that is not zero or cannot be read. Quick if unwritten space is a hole.
  [[nodiscard]] LogOffset end_of_content() const;

 private:
  void add_segments(const io::FileChain& chain, bool is_dledger);
  void list_segments(const std::vector<Path>& directories, bool is_dledger);
  void list_bare_log();

  const Store& store_;
  std::vector<std::string> strays_;
  std::int64_t segment_bytes_ = 0;
  mutable std::mutex cache_mutex_;
  mutable std::deque<std::pair<LogOffset, std::shared_ptr<const io::MappedFile>>> cache_;
};

/// Where the record starts that the scanner finds at `at`: after the entry's header, in a DLedger
/// log. It is the inverse of frame_start().
[[nodiscard]] inline LogOffset record_start(const CommitLog& log, LogOffset at) {
  const Segment* segment = log.segment_at_or_after(at);
  return segment != nullptr && segment->is_dledger ? at + dledger::kHeaderBytes : at;
}

}  // namespace mqstore
