#include <algorithm>
#include <array>
#include <vector>

#include "libstore/config/checkpoint.hpp"
#include "libstore/consume/recovered_queue.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/search/index_locator.hpp"

namespace mqstore {
namespace {

/// Whether header, entries and slots tell the same story about the file's two ends.
bool is_consistent(const IndexFile& listed, IndexGeometry geometry) {
  const IndexHeader& header = listed.header;
  const auto file = io::File::open_if_present(listed.path);
  if (!file || header.next_entry < 2 || header.next_entry > geometry.entries) return false;
  std::array<char, IndexEntry::kBytes> bytes{};
  const auto entry = [&](std::int32_t number) {
    file->read_at(geometry.entry_at(number), bytes);
    return IndexEntry::decode(bytes.data());
  };
  const IndexEntry first = entry(1), last = entry(header.next_entry - 1);
  file->read_at(IndexGeometry::slot_at(geometry.slot_of(last.hash)), bytes);
  // A live broker counts an entry before it moves the header's end.
  return first.log_offset == header.begin_offset && last.log_offset >= header.end_offset &&
         load_be<std::int32_t>(bytes.data()) >= header.next_entry - 1;
}

class IndexLocator final : public Locator {
 public:
  IndexLocator(const CommitLog& log, const std::vector<std::string>& topics, std::string_view key)
      : log_(log), index_(log.store()) {
    for (const std::string& topic : topics) hashes_.push_back(index_hash(index_seed(topic), key));
    if (!index_.geometry()) return;
    const Store& store = log.store();
    // After a crash, only some pages of the newest files may have reached the disk.
    const Timestamp flushed = has_crashed(store) ? read_checkpoint(store).index_time : INT64_MAX;
    RecordReader records(log);
    for (const IndexFile& file : index_.files()) {
      // A file that ends at no record of this log has outlived a cut, or expired.
      if (file.header.end_time <= flushed && records.at(file.header.end_offset) != nullptr &&
          is_consistent(file, *index_.geometry())) {
        trusted_.push_back(&file);
      }
    }
    std::sort(trusted_.begin(), trusted_.end(), [](const IndexFile* a, const IndexFile* b) {
      return a->header.begin_offset < b->header.begin_offset;
    });
  }

  // A record's keys may straddle two files, so the first and last record of each are scanned along
  // with the gap between them.
  LogOffset visit(LogRange range, RecordVisitor& visitor) override {
    LogOffset position = std::max(range.from, log_.start());
    std::vector<LogOffset> hits;
    for (const IndexFile* file : trusted_) {
      const LogOffset end = std::min(frame_start(log_, file->header.end_offset), range.until);
      if (!visitor.wants_more() || file->header.begin_offset >= range.until) break;
      if (end <= position || !look_up(*file, hits)) continue;
      position = visitor.scan({position, std::min(file->header.begin_offset + 1, end)});
      std::erase_if(hits,
                    [&](LogOffset hit) { return hit < position || frame_start(log_, hit) >= end; });
      visitor.fetch(hits);
      position = std::max(position, end);
    }
    return visitor.scan({position, range.until});
  }

 private:
  bool look_up(const IndexFile& file, std::vector<LogOffset>& hits) const {
    hits.clear();
    for (const std::int32_t hash : hashes_) {
      if (!index_.look_up(file, hash, hits)) return false;
    }
    std::sort(hits.begin(), hits.end());
    hits.erase(std::unique(hits.begin(), hits.end()), hits.end());
    return true;
  }

  const CommitLog& log_;
  KeyIndex index_;
  std::vector<std::int32_t> hashes_;
  std::vector<const IndexFile*> trusted_;
};

}  // namespace

std::unique_ptr<Locator> index_locator(const CommitLog& log, const std::vector<std::string>& topics,
                                       std::string_view key) {
  return std::make_unique<IndexLocator>(log, topics, key);
}

}  // namespace mqstore
