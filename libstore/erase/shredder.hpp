#pragma once

#include <set>

#include "libstore/erase/erased_records.hpp"
#include "libstore/erase/remnants.hpp"
#include "libstore/search/matcher.hpp"

namespace mqstore {

/// Cleans all of a store but the records of its log, its queues and its index. This comes before
/// those change, so that after an interruption the same selection still finds its messages.
class Shredder {
 public:
  /// Lists the files, and looks in them for selected messages that the log may no longer have.
  /// `log` must outlive it.
  Shredder(const CommitLog& log, const Selection& selection);

  [[nodiscard]] const Remnants& remnants() const { return remnants_; }
  void add(const ErasedRecords& erased);

  /// Fills in the report's `cleaned` and `not_cleaned`. Unless `writes`, it only looks.
  void run(bool writes, EraseReport& report);

 private:
  struct OtherFile {
    Path path;
    std::int64_t from = 0;       ///< In a segment, the end of the log.
    bool may_overwrite = false;  ///< It is ours, a segment or a copy of one, or JSON Lines.
    Remnants::Form form = Remnants::Form::bytes;
  };

  void list(const Path& directory, bool may_overwrite);
  using RecordTest = std::function<bool(const Match&)>;
  void select_in(const OtherFile& file, const RecordTest& is_selected);
  void select_damaged_bodies(const OtherFile& file, const Matcher& matcher);
  [[nodiscard]] bool is_copy_of_segment(const OtherFile& file, const io::MappedFile& mapped) const;
  void clean(const OtherFile& file);
  void clean_after_blank(const Segment& segment, LogOffset blank);
  /// What it saved of the index has the hashes of keys.
  void clean_journal(const Path& directory, bool drops_index);
  /// Returns whether to go on and change it.
  bool begin_change(const Path& file);
  void report_not_cleaned(const Path& file, std::string why);

  const CommitLog& log_;
  const Store& store_;
  Remnants remnants_;
  std::vector<OtherFile> files_;
  std::vector<LogSpan> erased_;
  std::map<LogOffset, LogOffset> ends_;
  std::set<Path> listed_, cleaned_;
  std::vector<Finding> not_cleaned_;
  bool writes_ = false;
};

}  // namespace mqstore
