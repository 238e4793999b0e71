#pragma once

#include <functional>

#include "formats/stand_in.hpp"
#include "libstore/verify/diagnosis.hpp"

// What takes the place of damage in the log. A stand-in is an ordinary record with a lost message's
// topic, queue id and queue offset, so that the queue stays in line even if a broker rebuilds it. A
// filler is a rollback record, which every broker steps over.
namespace mqstore {

/// Stand-ins for consecutive offsets of one queue.
struct StandIns {
  const QueueVerdict* queue = nullptr;
  QueueOffset first;
  std::int64_t count = 0;
};

/// The part of a damaged span that lies in one segment and one epoch. It gets its stand-ins, and
/// then fillers or, at the end of a segment, a blank.
struct Patch {
  LogOffset begin, end;
  Timestamp time = 0;
  bool closes_segment = false;
  StandInStyle style;
  std::vector<StandIns> stand_ins;
};

/// One for each span to fill and each segment, in log order. Holes that get no stand-in, by choice
/// or for want of room, are left to be filled in the queue. Throws unsupported if a span can hold
/// no record.
[[nodiscard]] std::vector<Patch> lay_out_patches(const Survey& survey, const Remedy& remedy,
                                                 Holes holes);

/// Visits the patch's records in order, and returns where they end: at its end, or at its blank.
LogOffset for_each_record(const Patch& patch, const std::function<void(const RecordView&)>& visit);

}  // namespace mqstore
