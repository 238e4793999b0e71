#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/healing.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

/// A lost disk takes a share of the segments with it, but not many times all that are left.
constexpr std::int64_t kLeastAbsurdSegments = 32, kAbsurdPerSegment = 4;

std::string name_in_store(const Survey& survey, const Path& file) {
  return printable(file.lexically_proximate(survey.store.root()).native());
}

}  // namespace

std::vector<Finding> doubts_about_segments(const Survey& survey) {
  std::vector<Finding> doubts;
  for (const auto& [file, at] : survey.found().placement.conflicts) {
    doubts.push_back(
        {Severity::error, "segment-conflict", file, at.value,
         fmt::format("{} has records for log offset {} that seem to come from another history than "
                     "the CommitLog's: from another store, or from before a truncation",
                     name_in_store(survey, file), at.value),
         "compare the two with 'mqstore dump'. Move the file that does not belong out of the "
         "store, or give the one that does its segment's name"});
  }
  const auto& segments = survey.log.segments();
  std::int64_t missing = 0, widest = 0;
  const Segment* after_widest = nullptr;
  for (std::size_t i = 1; i < segments.size() && segments[i].start < survey.facts.end; ++i) {
    const std::int64_t count = (segments[i].start - segments[i - 1].end) / survey.segment_bytes;
    missing += count;
    if (count <= widest) continue;
    widest = count;
    after_widest = &segments[i];
  }
  if (after_widest != nullptr &&
      missing > std::max(kLeastAbsurdSegments, kAbsurdPerSegment * std::ssize(segments))) {
    const auto file_of = [](const Segment& one) {
      return one.source.empty() ? one.path : one.source;
    };
    doubts.push_back(
        {Severity::error, "segment-far-off", file_of(*after_widest), after_widest->start.value,
         fmt::format("{} and {} are {} apart, too far to belong to one CommitLog; repair would "
                     "have to make {} files",
                     name_in_store(survey, file_of(*(after_widest - 1))),
                     name_in_store(survey, file_of(*after_widest)), quantity(widest, "segment"),
                     missing),
         "move the segments that do not belong out of the store, or bring the missing ones back"});
  }
  return doubts;
}

void Diagnosis::check_placement() {
  using Kind = Placement::Move::Kind;
  for (Finding& doubt : doubts_about_segments(survey_)) add(std::move(doubt), {}, Harm::to_log);

  if (const auto& healing = survey_.healing;
      healing && !(healing->pieces.empty() && healing->tables.empty())) {
    add({Severity::error, "log-damage", survey_.store.root(), std::nullopt,
         "the sources have what this store has lost"},
        {.places_records = true}, Harm::to_log);
  }

  const Survey& found = survey_.found();
  const auto& moves = found.placement.moves;
  const auto absent = std::find_if(moves.begin(), moves.end(), [&](const Placement::Move& move) {
    const Segment* next = found.log.segment_at_or_after(move.to);
    return move.kind == Kind::copy && move.to > found.facts.start && move.to < found.facts.end &&
           next != nullptr && next->start > move.to;
  });
  if (absent != moves.end()) {
    add({Severity::error, "missing-segment", survey_.file_at(absent->to), absent->to.value,
         fmt::format("the log has no file for offsets {} to {}, but there is a copy",
                     absent->to.value, absent->to.value + survey_.segment_bytes)},
        {.places_records = true}, Harm::to_log);
  }

  struct Wording {
    Kind kind;
    const char *code, *where, *fix;
  };
  for (const auto& [kind, code, where, fix] :
       {Wording{Kind::misnamed, "segment-misnamed", "in segments that have the wrong name", ""},
        Wording{Kind::copy, "stray-file", "only in a copy of a segment",
                "keep the copy, and let repair put it in that segment's place; "},
        Wording{Kind::misdirected, "record-misplaced", "at the wrong place in the log", ""}}) {
    NameList names;
    std::int64_t messages = 0;
    const Placement::Move* first = nullptr;
    for (const Placement::Move& move : moves) {
      if (move.kind != kind) continue;
      if (first == nullptr) first = &move;
      messages += move.messages;
      names.add(fmt::format(
          fmt::runtime(kind == Kind::misdirected ? "{} has records that belong at log offset {}"
                                                 : "{} holds segment {:020}"),
          name_in_store(survey_, move.file), move.to.value));
    }
    if (first == nullptr) continue;
    add({Severity::error, code, first->file, first->to.value,
         fmt::format("{} {}: {}", quantity(messages, "intact message is", "intact messages are"),
                     where, names.text()),
         fix + repair_},
        {.places_records = true}, Harm::to_log);
  }
}

}  // namespace mqstore
