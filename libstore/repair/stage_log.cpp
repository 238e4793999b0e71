#include <algorithm>

#include "formats/record_encoder.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/repair/plan.hpp"

namespace mqstore::check {
namespace {

/// The extents that change, for each segment that does, by its start.
using SegmentEdits = std::map<LogOffset, std::vector<io::Extent>>;

class SegmentWriter {
 public:
  SegmentWriter(const Survey& survey, Draft& draft, LogOffset at)
      : start_(at - at.value % survey.segment_bytes),
        begin_(at - start_),
        position_(begin_),
        file_(io::File::open_for_writing(draft.staged(survey.file_at(at)))) {}

  void add(std::string_view bytes) {
    pending_ += bytes;
    if (std::ssize(pending_) >= kMiB) flush();
  }

  void finish(SegmentEdits& edits) {
    flush();
    edits[start_].push_back({begin_, position_});
  }

 private:
  void flush() {
    file_.write_at(position_, pending_);
    position_ += std::ssize(pending_);
    pending_.clear();
  }

  LogOffset start_;
  std::int64_t begin_, position_;
  io::File file_;
  std::string pending_;
};

void stage_patch(const Survey& survey, const Patch& patch, Draft& draft, SegmentEdits& edits) {
  SegmentWriter writer(survey, draft, patch.begin);
  const LogOffset end =
      for_each_record(patch, [&](const RecordView& record) { writer.add(record.bytes()); });
  if (patch.closes_segment) {
    std::array<char, record_layout::kBlankBytes> blank{};
    encode_blank(blank.data(), patch.end - end);
    writer.add({blank.data(), blank.size()});
  }
  writer.finish(edits);
}

void stage_labels(const Survey& survey, Draft& draft, SegmentEdits& edits) {
  RecordReader reader(survey.log);
  for (const auto& [at, correction] : survey.corrections) {
    const RecordView* record =
        correction.kind == Correction::Kind::relabel ? reader.at(at) : nullptr;
    if (record == nullptr) continue;
    SegmentWriter writer(survey, draft, at);
    writer.add(relabelled(*record, correction.right));
    writer.finish(edits);
  }
}

}  // namespace

void stage_log(const RepairPlan& plan, Draft& draft) {
  const Survey& survey = plan.survey;
  const LogOffset last_kept = plan.drops_segments_after.value_or(kNoLimit);
  SegmentEdits edits;
  for (const Patch& patch : plan.patches) stage_patch(survey, patch, draft, edits);
  stage_labels(survey, draft, edits);
  for (const Segment& segment : survey.log.segments()) {
    const std::int64_t used = survey.facts.end - segment.start;
    if (segment.file_bytes != survey.segment_bytes && segment.start <= last_kept)
      edits[segment.start];
    if (survey.facts.torn_tail && used >= 0 && used < survey.segment_bytes) {
      edits[segment.start].push_back({used, survey.segment_bytes});
    }
  }

  for (const bool stops_broker : {false, true}) {
    for (auto& [start, extents] : edits) {
      const Path path = survey.file_at(start);
      const auto status = io::status_of(path);
      if (stops_broker != (status && status->size != survey.segment_bytes)) continue;
      std::sort(extents.begin(), extents.end(),
                [](io::Extent a, io::Extent b) { return a.begin < b.begin; });
      // A segment that is made again expires with the one after it.
      draft.edit(path, survey.segment_bytes, extents,
                 survey.log.segment_at_or_after(start)->modified_ns);
    }
  }
  for (const Segment& segment : survey.log.segments()) {
    if (segment.start > last_kept) draft.remove(segment.path);
  }
}

}  // namespace mqstore::check
