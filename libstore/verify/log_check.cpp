#include <fmt/core.h>

#include <algorithm>

#include "libstore/log/record_reader.hpp"
#include "libstore/log/whole_records.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostSingleFindings = 20;

/// The segment that was cut short inside the span, if that alone accounts for it.
const Segment* cut_segment(const Survey& survey, const Damage& span) {
  const Segment* segment = survey.log.segment_at_or_after(span.begin);
  const bool was_cut = segment != nullptr && segment->start <= span.begin &&
                       segment->file_bytes < survey.segment_bytes && !span.has_read_error &&
                       (span.cause == Defect::cut_short || span.cause == Defect::missing_segment);
  return was_cut && span.end <= segment->end ? segment : nullptr;
}

/// Whether the span has a whole record from another place in the log, which that place lacks. No
/// crash leaves one; a misnamed segment does.
bool has_displaced_record(const CommitLog& log, const Damage& span) {
  RecordReader there(log);
  bool is_found = false;
  for (const Segment& segment : log.segments()) {
    const io::Extent part{std::max(span.begin, segment.start) - segment.start,
                          std::min(span.end, segment.end) - segment.start};
    const auto file = is_found || part.begin >= part.end ? nullptr : log.map(segment);
    if (!file) continue;
    for_each_whole_record(*file, part, [&](std::int64_t at, const RecordView& record) {
      const LogOffset own = record.log_offset();
      is_found = own != segment.start + at && (at == part.begin || own >= log.start()) &&
                 there.at(own) == nullptr;
      return !is_found;
    });
  }
  return is_found;
}

Remedy remedy_for(const Survey& survey, const DamagedSpan& span) {
  if (span.has_read_error) return {};
  if (!span.is_torn_tail) return {.fill = {&span}};
  for (const Segment& segment : survey.log.segments()) {
    if (segment.start > survey.facts.end && segment.start < span.end) {
      return {.cuts_tail = true, .drops_segments_from = segment.start};
    }
  }
  return {.cuts_tail = true};
}

}  // namespace

void Diagnosis::add_log_error(std::string code, LogOffset at, std::string message, Remedy remedy,
                              Harm harm) {
  add({Severity::error, std::move(code), survey_.file_at(at), at.value, std::move(message)},
      std::move(remedy), harm);
}

void Diagnosis::add_damaged_span(const DamagedSpan& span) {
  const std::string bytes = quantity(span.end - span.begin, "byte");
  const auto add_as = [&](const char* code, std::string message, Harm harm = Harm::to_log) {
    add_log_error(code, span.begin, std::move(message), remedy_for(survey_, span), harm);
  };
  if (span.has_read_error) {
    add_as("read-error",
           fmt::format("the disk fails to read within {}, which may be intact", bytes));
  } else if (span.is_torn_tail) {
    const bool is_displaced = has_displaced_record(survey_.log, span);
    add_as("torn-tail",
           fmt::format(
               "the last intact record is followed by {} of leftover data, beginning with {}{}",
               bytes, describe(span.cause),
               is_displaced ? "; it holds whole records of another place in the log, so "
                              "check the names of the segments first"
                            : ""),
           is_displaced ? Harm::to_log : Harm::to_log_end);
  } else if (span.cause == Defect::missing_segment &&
             span.begin.value % survey_.segment_bytes == 0) {
    add_as("missing-segment", fmt::format("the log has no file for offsets {} to {}",
                                          span.begin.value, span.end.value));
  } else {
    add_as("log-damage", fmt::format("{} cannot be read, beginning with {}; {} after", bytes,
                                     describe(span.cause),
                                     quantity(survey_.facts.messages - span.messages_before,
                                              "intact message comes", "intact messages come")));
  }
}

void Diagnosis::check_damage() {
  const auto& spans = survey_.facts.spans;
  const std::size_t shown =
      spans.size() > kMostSingleFindings ? kMostSingleFindings - 1 : spans.size();
  for (const DamagedSpan& span : std::span(spans).first(shown)) {
    if (cut_segment(survey_, span) == nullptr) add_damaged_span(span);
  }
  if (shown < spans.size()) {
    std::int64_t bytes = 0;
    Remedy remedy;
    for (const DamagedSpan& span : std::span(spans).subspan(shown)) {
      bytes += span.end - span.begin;
      remedy.add(remedy_for(survey_, span));
    }
    add_log_error("log-damage", spans[shown].begin,
                  fmt::format("{} bytes cannot be read in {} more places, up to log offset {}",
                              bytes, spans.size() - shown, spans.back().end.value),
                  std::move(remedy), Harm::to_log);
  }
  if (const auto& tail = survey_.facts.torn_tail; tail && cut_segment(survey_, *tail) == nullptr) {
    add_damaged_span(*tail);
    note_that_last_explains_end();
  }
}

void Diagnosis::check_records() {
  NameList wrong, set_aside;
  Remedy rewriting;
  LogOffset first_set_aside;
  for (const auto& [at, correction] : survey_.corrections) {
    for (const Correction::Place& place : correction.left_out_of) {
      if (set_aside.count() == 0) first_set_aside = at;
      set_aside.add(fmt::format("{} at log offset {}",
                                phrase(QueueFields{place.queue, place.offset}), at.value));
    }
    if (correction.kind == Correction::Kind::rewrite) {
      rewriting.rewrite_headers.insert(at);
      const bool has_place = sys_flag::is_queued(correction.right.sys_flag);
      wrong.add(fmt::format("{} {}", phrase(correction.found),
                            has_place ? "should be " + phrase(correction.right) : "fits no queue"));
    }
  }
  if (wrong.count() > 0) {
    add_log_error(
        "record-label", *rewriting.rewrite_headers.begin(),
        fmt::format("ConsumeQueue entries or neighbouring records contradict the header of {}: {}",
                    quantity(wrong.count(), "record"), wrong.text()),
        rewriting, Harm::to_log);
  }
  if (set_aside.count() > 0) {
    add({Severity::warning, "record-shadowed", survey_.file_at(first_set_aside),
         first_set_aside.value,
         fmt::format("no consumer can get {} whose queue offset is used by another record or is "
                     "uncertain: {}",
                     quantity(set_aside.count(), "record"), set_aside.text()),
         command("dump", fmt::format("--at {}", first_set_aside.value))});
  }
  const LogFacts& facts = survey_.facts;
  if (facts.odd_times > 0) {
    add({Severity::warning, "store-time", survey_.file_at(facts.first_odd_time),
         facts.first_odd_time.value,
         fmt::format("the store time of {} differs by more than a day from the records before and "
                     "after, which can mislead a search by time",
                     quantity(facts.odd_times, "record"))});
  }
  if (facts.erased > 0) {
    add({Severity::note, "erased", survey_.file_at(facts.start).parent_path(), std::nullopt,
         fmt::format("an erase left {} for messages that were removed on purpose",
                     quantity(facts.erased, "stand-in"))});
  }
  if (facts.stand_ins > 0) {
    add({Severity::note, "stand-ins", survey_.file_at(facts.start).parent_path(), std::nullopt,
         fmt::format("an earlier repair left {} for lost messages",
                     quantity(facts.stand_ins, "stand-in"))});
  }
}

void Diagnosis::check_record_formats() {
  struct Format {
    Trait trait;
    const char *what, *fix;
  };
  for (const auto& [trait, what, fix] :
       {Format{kV2, "has the V2 format", "use a broker of version 5.1.0 or later"},
        Format{kIpv6, "has an IPv6 host", "use a broker of version 4.6.0 or later"},
        Format{kNoPropertyCrc, "has no property CRC", "turn forceVerifyPropCRC off"}}) {
    for (const FirstWithTraits& first : survey_.facts.first_with_traits) {
      if ((first.traits & restart_.unreadable & trait) == 0) continue;
      add({Severity::error, "record-format", survey_.file_at(first.at), first.at.value,
           fmt::format("a record {}, which this broker treats as damage", what), fix});
      break;
    }
  }
}

void Diagnosis::add_wrong_segment_size(const FileFault& fault) {
  const LogFacts& facts = survey_.facts;
  const LogOffset start = fault.segment_start.value();
  const LogOffset cut = start + std::min(fault.bytes, fault.right_bytes - 1);
  Remedy remedy =
      start > facts.end ? Remedy{.drops_segments_from = start} : Remedy{.resize = {&fault}};
  LogOffset damage_at = cut;
  const auto add_if_cut_here = [&](const DamagedSpan& span) {
    const Segment* segment = cut_segment(survey_, span);
    if (segment == nullptr || segment->start != start) return false;
    remedy.add(remedy_for(survey_, span));
    damage_at = std::min(damage_at, span.begin);
    return true;
  };
  for (const DamagedSpan& span : facts.spans) add_if_cut_here(span);
  const bool has_tail = facts.torn_tail && add_if_cut_here(*facts.torn_tail);
  // A file is empty for a moment after its creation.
  add_log_error(
      "segment-size", damage_at,
      fmt::format("the segment has {} bytes instead of {}", fault.bytes, fault.right_bytes),
      std::move(remedy), fault.bytes == 0 && start >= facts.end ? Harm::to_log_end : Harm::to_log);
  if (has_tail || (start <= facts.end && facts.end <= cut)) note_that_last_explains_end();
}

void Diagnosis::check_files() {
  std::set<const FileFault*> strays, queue_files, surplus;
  const Placement& placement = survey_.found().placement;
  for (const FileFault& fault : survey_.file_faults) {
    if (fault.kind == FileFault::Kind::stray && placement.explains(fault.path)) {
      log_fault().remedy.remove.insert(&fault);
    } else if (const auto why = placement.why_unused(fault.path); !why.empty()) {
      add({Severity::error, "stray-file", fault.path, std::nullopt,
           fmt::format("this copy of a segment does not belong here. {}", why)},
          {.remove = {&fault}});
    } else if (fault.may_hold_lost_messages) {
      add({Severity::error, "stray-file", fault.path, std::nullopt,
           "this file does not belong here. It has the name of a segment that is missing or "
           "damaged, but no record is taken from it",
           "if it is a compressed or partial copy, put a complete, uncompressed one next to it; "
           "then " +
               repair_},
          {.remove = {&fault}}, Harm::to_log);
    } else if (fault.kind == FileFault::Kind::stray) {
      strays.insert(&fault);
    } else if (fault.kind == FileFault::Kind::surplus) {
      surplus.insert(&fault);
    } else if (fault.segment_start) {
      add_wrong_segment_size(fault);
    } else {
      queue_files.insert(&fault);
    }
  }
  const auto names = [this](const std::set<const FileFault*>& files) {
    NameList list;
    for (const FileFault* file : files) {
      list.add(file->path.lexically_proximate(survey_.store.root()).native());
    }
    return list.text();
  };
  if (!strays.empty()) {
    add({Severity::error, "stray-file", (*strays.begin())->path, std::nullopt,
         "a broker loads only its own files in a log or queue directory, not " + names(strays)},
        {.remove = strays});
  }
  if (!queue_files.empty()) {
    Remedy remedy;
    for (const FileFault* file : queue_files) remedy.add(resizing_queue_file(survey_, *file));
    add({Severity::error, "queue-file-size", (*queue_files.begin())->path, std::nullopt,
         fmt::format(
             "{} the wrong size: {}",
             quantity(std::ssize(queue_files), "ConsumeQueue file has", "ConsumeQueue files have"),
             names(queue_files))},
        std::move(remedy));
  }
  if (!surplus.empty()) {
    add_log_error(
        "surplus-segment", survey_.facts.end,
        "a recovery could read past the end of the CommitLog and continue in " + names(surplus),
        {.drops_segments_from = (*surplus.begin())->segment_start.value()}, Harm::to_log_end);
    note_that_last_explains_end();
  }
}

}  // namespace mqstore
