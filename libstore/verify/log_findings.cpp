#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/verify/findings.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore::check {
namespace {

constexpr std::size_t kMostSingleFindings = 20;

/// The segment that was cut short inside the span, if that alone accounts for it.
const Segment* cut_segment(const Survey& survey, const Damage& span) {
  const Segment* segment = survey.log.segment_at_or_after(span.begin);
  const bool was_cut = segment != nullptr && segment->start <= span.begin &&
                       segment->file_bytes < survey.segment_bytes &&
                       (span.cause == Defect::cut_short || span.cause == Defect::missing_segment);
  return was_cut && span.end <= segment->end ? segment : nullptr;
}

}  // namespace

void Findings::add_log_error(std::string code, LogOffset at, std::string message) {
  add_error(std::move(code), survey_.file_at(at), at.value, std::move(message));
  const Segment* segment = survey_.log.segment_at_or_after(at);
  if (segment != nullptr && segment->is_dledger) {
    findings_.back().fix =
        "repair does not write a DLedger log; empty this node's store and let it catch up from a "
        "sound replica";
  }
}

void Findings::add_damaged_span(const DamagedSpan& span) {
  const std::int64_t bytes = span.end - span.begin;
  if (span.is_torn_tail) {
    add_log_error(
        "torn-tail", span.begin,
        fmt::format("the last intact record is followed by {} of debris, beginning with {}",
                    quantity(bytes, "byte"), describe(span.cause)));
  } else if (span.cause == Defect::missing_segment &&
             span.begin.value % survey_.segment_bytes == 0) {
    add_log_error(
        "missing-segment", span.begin,
        fmt::format("the log has no file for offsets {} to {}", span.begin.value, span.end.value));
  } else {
    add_log_error("log-damage", span.begin,
                  fmt::format("{} cannot be read, beginning with {}; {} after",
                              quantity(bytes, "byte"), describe(span.cause),
                              quantity(survey_.facts.messages - span.messages_before,
                                       "intact message comes", "intact messages come")));
  }
}

void Findings::add_log_damage() {
  const auto& spans = survey_.facts.spans;
  const std::size_t shown =
      spans.size() > kMostSingleFindings ? kMostSingleFindings - 1 : spans.size();
  for (const DamagedSpan& span : std::span(spans).first(shown)) {
    if (cut_segment(survey_, span) == nullptr) add_damaged_span(span);
  }
  if (shown < spans.size()) {
    std::int64_t bytes = 0;
    for (const DamagedSpan& span : std::span(spans).subspan(shown)) bytes += span.end - span.begin;
    add_log_error("log-damage", spans[shown].begin,
                  fmt::format("{} bytes cannot be read in {} more places, up to log offset {}",
                              bytes, spans.size() - shown, spans.back().end.value));
  }
  if (const auto& tail = survey_.facts.torn_tail) {
    tail_is_explained_ = true;
    if (cut_segment(survey_, *tail) == nullptr) add_damaged_span(*tail);
  }
}

void Findings::add_record_faults() {
  NameList relabelled, shadowed;
  LogOffset first_relabelled, first_shadowed;
  for (const auto& [at, correction] : survey_.corrections) {
    if (correction.kind == Correction::Kind::shadow) {
      if (shadowed.count() == 0) first_shadowed = at;
      shadowed.add(phrase(correction.found));
    } else if (correction.kind == Correction::Kind::relabel) {
      if (relabelled.count() == 0) first_relabelled = at;
      const bool has_place = sys_flag::is_queued(correction.right.sys_flag);
      relabelled.add(
          fmt::format("{} {}", phrase(correction.found),
                      has_place ? "should be " + phrase(correction.right) : "fits no queue"));
    }
  }
  if (relabelled.count() > 0) {
    add_log_error("record-label", first_relabelled,
                  fmt::format("queue entries or neighbours contradict the header of {}: {}",
                              quantity(relabelled.count(), "record"), relabelled.text()));
  }
  if (shadowed.count() > 0) {
    findings_.push_back(
        {Severity::warning, "record-shadowed", survey_.file_at(first_shadowed),
         first_shadowed.value,
         fmt::format("no consumer can get {} whose queue offset another has too: {}",
                     quantity(shadowed.count(), "record"), shadowed.text()),
         command("dump", fmt::format("--at {}", first_shadowed.value))});
  }
  const LogFacts& facts = survey_.facts;
  if (facts.odd_times > 0) {
    findings_.push_back({Severity::warning, "store-time", survey_.file_at(facts.first_odd_time),
                         facts.first_odd_time.value,
                         fmt::format("the store time of {} is over a day from both neighbours', "
                                     "which can mislead a search by time",
                                     quantity(facts.odd_times, "record"))});
  }
  if (facts.stand_ins > 0) {
    findings_.push_back({Severity::note,
                         "stand-ins",
                         survey_.file_at(facts.start).parent_path(),
                         {},
                         fmt::format("an earlier repair left {} for lost messages",
                                     quantity(facts.stand_ins, "stand-in"))});
  }
}

void Findings::add_record_formats() {
  struct Format {
    Trait trait;
    const char *what, *fix;
  };
  for (const auto& [trait, what, fix] :
       {Format{kV2, "has the V2 format", "use a broker of version 5.1.0 or later"},
        Format{kIpv6, "has an IPv6 host", "use a broker of version 4.6.0 or later"},
        Format{kNoPropertyCrc, "has no property CRC", "turn forceVerifyPropCRC off"}}) {
    for (const Sighting& sighting : survey_.facts.sightings) {
      if ((sighting.traits & restart_.unreadable & trait) == 0) continue;
      add_beyond_repair(
          {Severity::error, "record-format", survey_.file_at(sighting.at), sighting.at.value,
           fmt::format("a record {}, which this broker takes for damage", what), fix});
      break;
    }
  }
}

void Findings::add_file_faults() {
  NameList strays, queue_files, surplus;
  Path first_stray, first_queue_file, first_surplus;
  for (const FileFault& fault : survey_.file_faults) {
    const std::string name = fault.path.lexically_proximate(survey_.store.root());
    const auto list = [&](NameList& names, Path& first) {
      if (names.count() == 0) first = fault.path;
      names.add(name);
    };
    if (fault.may_hold_lost_messages) {
      add_error("stray-file", fault.path, {},
                "this file does not belong here, but may be a copy of a segment that is missing or "
                "damaged");
      findings_.back().fix =
          "if it is a good copy, put it in that segment's place; else " + repair_;
    } else if (fault.kind == FileFault::Kind::stray) {
      list(strays, first_stray);
    } else if (fault.kind == FileFault::Kind::surplus) {
      list(surplus, first_surplus);
    } else if (!fault.segment_start) {
      list(queue_files, first_queue_file);
    } else {
      const LogOffset cut = *fault.segment_start + std::min(fault.bytes, fault.right_bytes - 1);
      tail_is_explained_ |= *fault.segment_start <= survey_.facts.end && survey_.facts.end <= cut;
      add_log_error(
          "segment-size", cut,
          fmt::format("the segment has {} bytes instead of {}", fault.bytes, fault.right_bytes));
    }
  }
  if (strays.count() > 0) {
    add_error(
        "stray-file", first_stray, {},
        "a broker loads only its own files in a log or queue directory, not " + strays.text());
  }
  if (queue_files.count() > 0) {
    add_error("queue-file-size", first_queue_file, {},
              fmt::format("{} the wrong size: {}",
                          quantity(queue_files.count(), "queue file has", "queue files have"),
                          queue_files.text()));
  }
  if (surplus.count() > 0) {
    tail_is_explained_ = true;
    add_log_error("surplus-segment", survey_.facts.end,
                  "a recovery could pass the log's end and go on in " + surplus.text());
  }
}

}  // namespace mqstore::check
