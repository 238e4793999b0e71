#include "libstore/repair/patches.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/record_encoder.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/epochs.hpp"
#include "libstore/reconcile/stand_in_entry.hpp"

namespace mqstore {
namespace {

/// Recovery allocates each record's size.
constexpr std::int64_t kMostFillerBytes = kMiB;

std::int64_t least_filler_bytes(const Patch& patch) {
  std::string properties;
  patch.style.add_dup_info(properties);
  return static_cast<std::int64_t>(
      encoded_size({.properties = properties, .property_crc = patch.style.property_crc}));
}

std::int64_t room_in(const Patch& patch) {
  return patch.end - patch.begin - (patch.closes_segment ? record_layout::kBlankBytes : 0);
}

StandIn first_stand_in(const StandIns& wanted, const Patch& patch) {
  return {wanted.queue->key().topic, wanted.queue->kind(), wanted.first, wanted.count, patch.style};
}

void advance(StandIns& stand_ins, std::int64_t offsets) {
  stand_ins.first = stand_ins.first + offsets;
  stand_ins.count -= offsets;
}

/// Takes from `wanted` as many as fit in `room`, and from `room` what they need.
StandIns take_what_fits(StandIns& wanted, const Patch& patch, std::int64_t& room) {
  StandIns taken{wanted.queue, wanted.first};
  while (wanted.count > 0) {
    const StandIn next = first_stand_in(wanted, patch);
    const bool all_alike = wanted.queue->kind() == QueueKind::simple;
    const std::int64_t records = std::min(all_alike ? wanted.count : 1, room / next.size());
    if (records <= 0) break;
    room -= records * next.size();
    taken.count += records * next.offsets();
    advance(wanted, records * next.offsets());
  }
  return taken;
}

Patch empty_patch(const Survey& survey, LogSpan place, Timestamp time) {
  const Settings& settings = survey.store.settings();
  Patch patch{place.begin,
              place.end,
              time,
              place.end.value % survey.segment_bytes == 0,
              {.property_crc = true}};
  patch.style.needs_dup_info = settings.conf.flag("duplicationEnable") == true;
  patch.style.property_crc =
      settings.require_property_crc ||
      (survey.facts.has_property_crc && room_in(patch) >= least_filler_bytes(patch));
  return patch;
}

bool can_be_filled(const Patch& patch) {
  return room_in(patch) >= (patch.closes_segment ? 0 : least_filler_bytes(patch));
}

/// Only where both parts can be filled, as they can if a record did start there.
void split_at(const Survey& survey, LogOffset at, std::vector<Patch>& patches) {
  const auto patch = std::partition_point(patches.begin(), patches.end(),
                                          [at](const Patch& one) { return one.end <= at; });
  if (patch == patches.end() || patch->begin >= at) return;
  Patch first = empty_patch(survey, {patch->begin, at}, patch->time),
        second = empty_patch(survey, {at, patch->end}, patch->time);
  if (!can_be_filled(first) || !can_be_filled(second)) return;
  *patch = std::move(second);
  patches.insert(patch, std::move(first));
}

std::vector<Patch> empty_patches(const Survey& survey, const Remedy& remedy) {
  const std::int64_t bytes = survey.segment_bytes;
  std::vector<Patch> patches;
  for (const DamagedSpan* span : remedy.fill) {
    for (LogOffset at = span->begin; at < span->end; at = patches.back().end) {
      const LogOffset end = std::min(span->end, segment_start(at, bytes) + bytes);
      patches.push_back(empty_patch(survey, {at, end}, std::max<Timestamp>(span->time, 1)));
      if (can_be_filled(patches.back())) continue;
      fail(ErrorKind::unsupported,
           "the {} damaged bytes at log offset {} are too few to hold a filler; save the "
           "messages with 'mqstore dump'",
           end - at, at.value);
    }
  }
  if (role_of(survey.store) != StoreRole::controlled) return patches;
  // A replica may have to cut its log there.
  const EpochFiles files = read_epochs(survey.store);
  for (const Epoch& epoch : files.epochs()) split_at(survey, epoch.start, patches);
  return patches;
}

struct StandInRequest {
  StandIns stand_ins;
  const Hole* hole;
  /// A light queue's lost entry had no record of its own, so there may be no room for one.
  bool is_extra;
};

std::vector<StandInRequest> requests_for_stand_ins(const Survey& survey, Holes holes) {
  std::vector<StandInRequest> requests;
  for (const QueueVerdict& queue : survey.queues) {
    // The broker acts on each entry of its own topics, and would deliver a message twice.
    const bool can_repeat = queue.kind() == QueueKind::simple && queue.records > 0 &&
                            !is_system_topic(queue.key().topic);
    if (holes == Holes::repeat && can_repeat) continue;
    for (const Hole& hole : queue.holes) {
      if (!hole.is_new) continue;
      requests.push_back({{&queue, hole.first, hole.count}, &hole, is_lmq(queue.key().topic)});
    }
  }
  std::stable_sort(
      requests.begin(), requests.end(), [](const StandInRequest& a, const StandInRequest& b) {
        return std::pair(a.is_extra, a.hole->before) < std::pair(b.is_extra, b.hole->before);
      });
  return requests;
}

/// A stand-in may lie anywhere between its neighbours in the queue, and is smaller than the record
/// that it replaces. Each patch takes the most urgent first. Returns whether all found room.
bool distribute(std::vector<StandInRequest> requests, std::vector<Patch>& patches, bool tagged) {
  bool all_placed = true;
  for (Patch& patch : patches) {
    patch.style.is_tagged = tagged;
    patch.stand_ins.clear();
    std::erase_if(requests, [&](const StandInRequest& request) {
      const bool too_late = request.stand_ins.count > 0 && request.hole->before <= patch.begin;
      all_placed &= !too_late;
      return too_late || request.stand_ins.count == 0;
    });
    std::int64_t room = room_in(patch);
    for (StandInRequest& request : requests) {
      if (request.hole->after >= patch.begin) continue;
      const StandIns taken = take_what_fits(request.stand_ins, patch, room);
      if (taken.count > 0) patch.stand_ins.push_back(taken);
    }
  }
  return all_placed &&
         std::all_of(requests.begin(), requests.end(),
                     [](const StandInRequest& request) { return request.stand_ins.count == 0; });
}

void tag_if_there_is_room(Patch& patch) {
  patch.style.is_tagged = true;
  std::int64_t room = room_in(patch);
  for (StandIns rest : patch.stand_ins) {
    take_what_fits(rest, patch, room);
    if (rest.count > 0) patch.style.is_tagged = false;
  }
}

}  // namespace

std::vector<Patch> lay_out_patches(const Survey& survey, const Remedy& remedy, Holes holes) {
  std::vector<Patch> patches = empty_patches(survey, remedy);
  const std::vector<StandInRequest> requests = requests_for_stand_ins(survey, holes);
  // Dispatch goes on there. It may lie inside a lost record, whose stand-in then needs the room.
  if (const auto confirmed = confirm_offset(survey.store)) {
    std::vector<Patch> split = patches;
    split_at(survey, *confirmed, split);
    if (distribute(requests, split, false)) patches = std::move(split);
  }
  if (!distribute(requests, patches, true)) {
    distribute(requests, patches, false);
    for (Patch& patch : patches) tag_if_there_is_room(patch);
  }
  return patches;
}

LogOffset for_each_record(const Patch& patch, const std::function<void(const RecordView&)>& visit) {
  LogOffset at = patch.begin;
  std::string bytes;
  const auto emit = [&](const RecordContent& content, std::int32_t queue_id, QueueOffset offset) {
    bytes.resize(encoded_size(content));
    encode_record(bytes.data(), content);
    place_record(bytes, {queue_id, offset, at, patch.time}, patch.style.property_crc);
    RecordView record;
    std::ignore = record.parse(bytes);
    visit(record);
    at = record.end();
  };

  const std::int64_t least_filler = least_filler_bytes(patch);
  for (const StandIns& stand_ins : patch.stand_ins) {
    for (StandIns rest = stand_ins; rest.count > 0;) {
      StandIn next = first_stand_in(rest, patch);
      const std::int64_t left = patch.end - at - next.size();
      if (!patch.closes_segment && left < least_filler) next.pad(left);
      emit(next.content(), rest.queue->key().queue_id, rest.first);
      advance(rest, next.offsets());
    }
  }

  // Before a blank there is one only to show that a repair was here, and to date the segment.
  const bool needs_mark = room_in(patch) - (at - patch.begin) >= least_filler;
  const LogOffset end = !patch.closes_segment ? patch.end : at + (needs_mark ? least_filler : 0);
  std::string properties;
  patch.style.add_dup_info(properties);
  while (at < end) {
    const std::int64_t size = end - at > kMostFillerBytes ? kMostFillerBytes / 2 : end - at;
    const std::string zeros(size - least_filler, '\0');
    emit({.body = zeros,
          .properties = properties,
          .flag = kRepairFlag,
          .sys_flag = sys_flag::kRollback,
          .property_crc = patch.style.property_crc},
         0, {});
  }
  return at;
}

}  // namespace mqstore
