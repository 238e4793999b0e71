#include "libstore/verify/healing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/verify/healing_round.hpp"
#include "libstore/verify/source_tables.hpp"
#include "libstore/verify/wording.hpp"

// What a round takes (healing_round.cpp) is laid over the segments, as placed records are, and the
// store is surveyed again. That survey may prove further sources, so this is repeated until nothing
// more is taken.
namespace mqstore {
namespace {

constexpr int kMostHealingRounds = 8;

/// Only a segment that was closed or has a neighbour shows the size of the store's for certain.
std::int64_t common_segment_bytes(const Survey& survey, const std::deque<SourceState>& sources) {
  const auto& own = survey.log.segments();
  if (own.size() > 1 || survey.store.settings().segment_bytes ||
      (own.size() == 1 && survey.facts.end == own[0].end && survey.facts.last)) {
    return survey.segment_bytes;
  }
  const bool may_be_cut = own.empty() || own[0].file_bytes != survey.segment_bytes;
  std::int64_t largest = 0;
  for (const SourceState& state : sources) {
    const std::int64_t bytes = state.source.segment_bytes();
    if (!state.source.has_files()) continue;
    if (bytes == survey.segment_bytes && !own.empty()) return bytes;
    if (own.empty() ||
        (bytes > own[0].file_bytes && own[0].start.value % bytes == 0 &&
         (may_be_cut || own[0].file_bytes % (4 * kKiB) != 0 || survey.facts.torn_tail))) {
      largest = std::max(largest, bytes);
    }
  }
  return largest > 0 ? largest : survey.segment_bytes;
}

void open_logs(std::deque<SourceState>& sources, std::int64_t segment_bytes,
               SourceWarnings& warnings) {
  for (SourceState& state : sources) {
    HealSource& source = state.source;
    if (source.has_files() && !source.may_have_segments_of(segment_bytes)) {
      warnings.add(source, "source-foreign", std::nullopt,
                   fmt::format("this is the log of another store: its segment size is {}, and the "
                               "store's is {}. Nothing is taken from it",
                               source.segment_bytes(), segment_bytes),
                   "check the path");
      continue;
    }
    state.is_open = source.open_log(segment_bytes);
    if (state.is_open) continue;
    warnings.add(source, "source-unused", std::nullopt,
                 "this source has no log with intact records in segments of the store's size",
                 "if its CommitLog is elsewhere, name that directory");
  }
}

Path directory_for_new(const Store& store, const Segment& segment) {
  if (store.dledger_directory() && segment.is_dledger) return store.dledger_data_directory();
  return store.directory_for_new_segment(segment.start, segment.end - segment.start);
}

std::vector<Segment> with_takes(const Survey& survey, std::span<const HealingTake> takes,
                                std::int64_t segment_bytes) {
  std::map<LogOffset, Segment> segments;
  for (Segment segment : survey.log.segments()) {
    segment.end = segment.start + segment_bytes;
    segments[segment.start] = segment;
  }
  for (const auto& [span, source, messages, is_replacement] : takes) {
    const LogOffset start = segment_start(span.begin, segment_bytes);
    const Segment* theirs = source != nullptr ? source->log().segment_at_or_after(start) : nullptr;
    const auto [found, is_new] = segments.try_emplace(start);
    Segment& segment = found->second;
    if (is_new && theirs != nullptr) {
      segment = *theirs;
      segment.path =
          directory_for_new(survey.store, segment) / io::FileChain::name_for(start.value);
      segment.source = theirs->path;
      segment.layers = {{{0, segment_bytes}}};
    }
    if (segment.source.empty()) segment.source = segment.path;
    segment.file_bytes = segment_bytes;
    segment.layers.push_back({{span.begin - start, span.end - start},
                              theirs != nullptr ? theirs->path : Path(),
                              span.begin - start});
  }
  std::vector<Segment> all;
  all.reserve(segments.size());
  for (auto& [start, segment] : segments) all.push_back(std::move(segment));
  return all;
}

void add_pieces(std::span<const HealingTake> takes, std::deque<SourceState>& sources,
                std::vector<Healing::Piece>& pieces) {
  const std::size_t earlier = pieces.size();
  for (const HealingTake& take : takes) {
    // A later round may find a better copy of a record that an earlier one took.
    for (Healing::Piece& piece : std::span(pieces).first(take.is_replacement ? earlier : 0)) {
      if (piece.span.begin <= take.span.begin && take.span.end <= piece.span.end) {
        --piece.messages;
        break;
      }
    }
    const bool goes_on = !pieces.empty() && pieces.back().span.end == take.span.begin;
    if (goes_on && (take.source == nullptr || take.source->path() == pieces.back().source)) {
      pieces.back().span.end = take.span.end;
      pieces.back().messages += take.messages;
    } else if (take.source != nullptr) {
      pieces.push_back({take.span, take.source->path(), take.messages});
    }
    for (SourceState& state : sources) state.is_used |= &state.source == take.source;
  }
}

void warn_of_last_round(std::span<const HealingTake> takes, SourceWarnings& warnings) {
  for (const HealingTake& take : takes) {
    if (take.source == nullptr) continue;
    warnings.add(*take.source, "source-unfinished", std::nullopt,
                 fmt::format("the search stopped after {} rounds, and this source may have more "
                             "that the store lacks",
                             kMostHealingRounds),
                 "after this repair, run it again with the same sources");
  }
}

void add_last_warnings(const std::deque<SourceState>& sources, SourceWarnings& warnings) {
  for (const SourceState& state : sources) {
    const Store& store = state.source.store();
    if (store.has_read_errors()) {
      NameList files;
      for (const auto& [path, places] : store.read_errors()->all())
        files.add(path.filename().native());
      warnings.add(
          state.source, "source-read-error", std::nullopt,
          "the disk fails to read parts of this source, which are not taken: " + files.text());
    }
    if (state.is_used || warnings.names(state.source)) continue;
    warnings.add(state.source, "source-unused", std::nullopt,
                 state.shares_history ? kSourceHasNothingMore : kSourceHasNothingInCommon);
  }
}

}  // namespace

void check_sources(const Store& store, std::span<const Path> sources) {
  for (const Path& path : sources) std::ignore = HealSource(path, store).path();
}

std::unique_ptr<Survey> survey_after_healing(Store& store, Survey::Options options,
                                             std::unique_ptr<Survey> found,
                                             std::span<const Path> sources) {
  std::deque<SourceState> states;
  std::set<Path> seen;  // A source that is named twice must not have two votes.
  for (const Path& path : sources) {
    const auto takes_it_in = [&](SourceState& state) { return state.source.take_in(path); };
    if (seen.insert(io::resolved(path)).second &&
        std::none_of(states.begin(), states.end(), takes_it_in)) {
      states.emplace_back(path, store);
    }
  }
  SourceWarnings warnings;
  RefusedRecords refused(store);
  const std::int64_t segment_bytes = common_segment_bytes(*found, states);
  open_logs(states, segment_bytes, warnings);

  auto healing = std::make_shared<Healing>();
  healing->restore_topics.assign(options.restore_topics.begin(), options.restore_topics.end());
  const LogOffset old_end = found->facts.end;
  Placement placement = found->found().placement;
  std::unique_ptr<Survey> survey = std::move(found);
  for (int round = 0; round < kMostHealingRounds; ++round) {
    warnings.forget("source-unproven");
    warnings.forget("source-older");
    const auto takes = run_healing_round(*survey, states, segment_bytes, warnings, refused);
    const std::size_t tables = healing->tables.size();
    borrow_lost_tables(store, states, healing->tables);
    if (takes.empty() && healing->tables.size() == tables) break;
    add_pieces(takes, states, healing->pieces);
    if (round + 1 == kMostHealingRounds) warn_of_last_round(takes, warnings);
    const std::vector<Segment> overlay =
        with_takes(*survey, takes, takes.empty() ? survey->log.segment_bytes() : segment_bytes);
    std::erase_if(placement.emptied, [&](const Path& file) {
      return std::any_of(overlay.begin(), overlay.end(),
                         [&](const Segment& one) { return one.path == file; });
    });
    options.overlay = &overlay;
    survey.reset();
    survey = std::make_unique<Survey>(store, options);
    if (add_new_topics(*survey, old_end, states, healing->restore_topics)) {
      options.restore_topics = healing->restore_topics;
      survey.reset();
      survey = std::make_unique<Survey>(store, options);
    }
    survey->placement = placement;
  }
  add_last_warnings(states, warnings);
  std::sort(healing->pieces.begin(), healing->pieces.end(),
            [](const auto& a, const auto& b) { return a.span.begin < b.span.begin; });
  healing->refused_records = refused.print();
  healing->warnings = warnings.all();
  survey->healing = std::move(healing);
  return survey;
}

}  // namespace mqstore
