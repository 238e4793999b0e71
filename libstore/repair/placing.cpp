#include "libstore/repair/placing.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/journal/sparse_bytes.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {

void plan_placing(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  for (const Finding& doubt : doubts_about_segments(survey)) {
    fail(ErrorKind::damaged, "{}. Nothing was changed; {}", doubt.message, doubt.fix);
  }
  if (!plan.remedy.places_records) return;
  const Placement& placement = survey.found().placement;
  for (const Placement::Move& move : placement.moves) {
    if (move.messages == 0 && move.kind == Placement::Move::Kind::misnamed) continue;
    plan.report.actions.push_back(
        {"place-records", survey.file_at(move.to),
         fmt::format("take {} from {}", quantity(move.messages, "message"),
                     printable(move.file.lexically_proximate(survey.store.root()).native()))});
  }
  for (const Path& file : placement.emptied) {
    plan.report.actions.push_back(
        {"remove-segment", file, "remove this file, whose name lies outside the log"});
  }
}

std::vector<io::Extent> stage_placing(const Segment& segment, JournalDraft& draft) {
  io::File staged = io::File::open_for_writing(draft.staged(segment.path));
  std::vector<io::Extent> extents;
  if (segment.source != segment.path) {
    const io::File source = io::File::open(segment.source);
    copy_range(&source, staged, extents.emplace_back(io::Extent{0, segment.file_bytes}));
  }
  std::string block;
  for (const auto& [extent, path, position] : segment.layers) {
    extents.push_back(extent);
    if (path.empty()) {
      copy_range(nullptr, staged, extent);
      continue;
    }
    const io::File file = io::File::open(path);
    for (std::int64_t at = extent.begin; at < extent.end; at += std::ssize(block)) {
      block.resize(std::min<std::int64_t>(extent.end - at, kMiB));
      file.read_at(position + at - extent.begin, block);
      staged.write_at(at, block);
    }
  }
  return extents;
}

}  // namespace mqstore
