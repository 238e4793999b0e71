#include "libstore/repair/placing.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/journal/sparse_bytes.hpp"
#include "libstore/verify/healing.hpp"
#include "libstore/verify/refused_records.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostPiecesListed = 100;

void plan_healing(RepairPlan& plan, const Healing& healing) {
  RepairReport& report = plan.report;
  const auto add_action = [&](const Healing::Piece& piece, const std::string& where) {
    report.healed += piece.messages;
    report.actions.push_back(
        {"heal-log", plan.survey.file_at(piece.span.begin),
         fmt::format("take {} {} log offsets {} to {} from {}", quantity(piece.messages, "message"),
                     where, piece.span.begin.value, piece.span.end.value,
                     printable(piece.source.native()))});
  };
  const std::size_t listed = std::min(healing.pieces.size(), kMostPiecesListed);
  for (const Healing::Piece& piece : std::span(healing.pieces).first(listed))
    add_action(piece, "at");
  std::map<Path, std::pair<Healing::Piece, std::int64_t>> rest;
  for (const Healing::Piece& piece : std::span(healing.pieces).subspan(listed)) {
    auto& [sum, count] = rest[piece.source];
    sum = {{count++ == 0 ? piece.span.begin : sum.span.begin, piece.span.end},
           piece.source,
           sum.messages + piece.messages};
  }
  for (const auto& [source, one] : rest) {
    add_action(one.first, fmt::format("in {} within", quantity(one.second, "more place")));
  }
  for (const Healing::Table& table : healing.tables) {
    plan.config_files[table.name] = table.text;
    plan.config_files[table.name + ".bak"] = std::nullopt;
    report.actions.push_back({"heal-config", table_path(plan.survey.store, table.name),
                              fmt::format("take it from {}, where it may be older or newer",
                                          printable(table.source.native()))});
  }
  report.warnings.insert(report.warnings.end(), healing.warnings.begin(), healing.warnings.end());
}

}  // namespace

void plan_placing(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  for (const Finding& doubt : doubts_about_segments(survey)) {
    fail(ErrorKind::damaged, "{}. Nothing was changed; {}", doubt.message, doubt.fix);
  }
  if (survey.healing) plan_healing(plan, *survey.healing);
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
        {"remove-segment", file, "remove this file, whose name is an offset outside the log"});
  }
}

void plan_refusals(RepairPlan& plan) {
  const auto& healing = plan.survey.healing;
  if (!healing || healing->refused_records.empty() || plan.report.actions.empty()) return;
  plan.report.actions.push_back(
      {"note-refused", RefusedRecords::path_in(plan.survey.store),
       "list the records of another history, so that no later repair takes them either"});
}

void stage_refusals(const RepairPlan& plan, JournalDraft& draft) {
  const auto& healing = plan.survey.healing;
  if (!healing || healing->refused_records.empty()) return;
  draft.write(RefusedRecords::path_in(plan.survey.store), healing->refused_records);
}

std::vector<io::Extent> stage_placing(const Segment& segment, JournalDraft& draft) {
  io::File staged = io::File::open_for_writing(draft.staged(segment.path));
  std::vector<io::Extent> extents;
  const auto hides_source = [&](const io::Layer& layer) {
    return layer.extent.end - layer.extent.begin == segment.file_bytes;
  };
  if (segment.source != segment.path &&
      std::none_of(segment.layers.begin(), segment.layers.end(), hides_source)) {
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
