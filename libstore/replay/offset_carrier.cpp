#include "libstore/replay/offset_carrier.hpp"

#include <algorithm>
#include <thread>

#include "formats/failure.hpp"

namespace mqstore::replay {
namespace {

/// A broker acknowledges a message before it is in its queue.
constexpr int kDispatchPolls = 20;
constexpr std::chrono::milliseconds kDispatchPollInterval{100};

}  // namespace

void OffsetCarrier::prepare(const ResumePoints& earlier) {
  std::set<std::string> topics;
  for (const auto& group : groups_.groups()) {
    topics.insert(group.target_topics.begin(), group.target_topics.end());
  }
  std::erase_if(topics, [this](const std::string& topic) { return !target_.has_topic(topic); });
  for (const auto& [key, stream] : groups_.streams()) {
    if (!topics.contains(stream.target_topic)) {
      fail(ErrorKind::send_failed, "the target lacks topic '{}', to which an earlier run has sent",
           stream.target_topic);
    }
    const RouteQueue queue = target_.queue_for(stream.target_topic, key.queue_id);
    streams_by_queue_[{stream.target_topic, queue.broker, queue.id}].insert(key);
  }
  place_streams(earlier);

  for (std::size_t group = 0; group < groups_.groups().size(); ++group) {
    for (const std::string& topic : groups_.groups()[group].target_topics) {
      if (!topics.contains(topic)) continue;
      for (const RouteQueue& queue : target_.route(topic).queues) {
        positions_.push_back(find_position(group, {topic, queue.broker, queue.id}));
      }
    }
  }
  for (const Position& position : positions_) {
    const std::string& group = position.group->target_name;
    if (target_groups_.create(group, position.group->source.settings, position.queue)) {
      created_.insert(group);
    }
    if (position.needs_commit) target_groups_.set_offset(group, position.queue, position.offset);
  }
}

void OffsetCarrier::place_streams(const ResumePoints& earlier) {
  for (const auto& [queue, streams] : streams_by_queue_) {
    for (const QueueKey& stream : streams) {
      if (group_starts_of(stream).empty()) continue;
      if (streams.size() > 1) {
        fail(ErrorKind::send_failed,
             "cannot carry the offsets: source queues {} and {} both go to {}, where one offset "
             "cannot say the progress of a group in both. Give the topic as many queues as it has "
             "in the source",
             streams.begin()->queue_id, streams.rbegin()->queue_id, queue.describe());
      }
      const auto saved = earlier.find(stream);
      place_stream(stream, queue, saved == earlier.end() ? StreamProgress{} : saved->second);
    }
  }
}

void OffsetCarrier::place_stream(const QueueKey& stream, const TargetQueue& queue,
                                 const StreamProgress& earlier) {
  const auto refuse = [&](std::string_view cause) {
    fail(ErrorKind::send_failed, "cannot carry the offsets in {} from this resume file: {}",
         queue.describe(), cause);
  };
  QueueOffset end = target_groups_.range_of(queue).max;
  if (!earlier.place) {
    if (earlier.through.messages > 0) {
      refuse("the earlier run had other groups, or no --carry-offsets");
    }
    places_[stream] = {{queue.broker, queue.id}, end, end};
    return;
  }
  const TargetPlace& place = places_[stream] = *earlier.place;
  if (place.queue != RouteQueue{queue.broker, queue.id}) {
    refuse("the earlier run sent to another queue, as the topic's route has changed");
  }
  for (const std::int64_t group_start : group_starts_of(stream)) {
    if (group_start <= earlier.through.messages && !place.marks.contains(group_start)) {
      refuse("the groups or their offsets in the store have changed");
    }
  }
  for (int poll = 0; end < place.end; ++poll) {
    if (poll == kDispatchPolls) {
      refuse("the queue lacks what was sent, so this is another target, or it has lost messages");
    }
    std::this_thread::sleep_for(kDispatchPollInterval);
    end = target_groups_.range_of(queue).max;
  }
}

OffsetCarrier::Position OffsetCarrier::find_position(std::size_t group, const TargetQueue& queue) {
  Position position{&groups_.groups()[group], queue};
  const std::string& name = position.group->target_name;
  // In this order, a running consumer cannot seem to be beyond the end.
  const std::optional<QueueOffset> committed = target_groups_.offset_of(name, queue);
  const QueueRange range = target_groups_.range_of(queue);
  position.offset = std::clamp(committed.value_or(range.min), range.min, range.max);
  position.needs_commit = committed != position.offset || position.offset == QueueOffset{};

  const auto streams = streams_by_queue_.find(queue);
  if (streams == streams_by_queue_.end()) return position;
  const QueueKey& stream = *streams->second.begin();
  position.passed = groups_.streams().at(stream).shares[group].passed;
  if (position.passed == 0) return position;
  const TargetPlace& place = places_.at(stream);
  position.place = &place;
  if (const auto mark = place.marks.find(position.passed);
      mark != place.marks.end() && position.offset >= mark->second) {
    return position;
  }
  if (position.offset < place.start) {
    fail(ErrorKind::send_failed,
         "cannot carry the consumer offsets of group '{}': in {} it has not consumed offsets {} to "
         "{}, and would miss them if it were set past what it had consumed in the source. Let it "
         "consume them first, or use --map-topic. If an earlier replay sent them, continue with "
         "its --resume file",
         name, queue.describe(), position.offset.value, place.start.value - 1);
  }
  if (target_groups_.has_consumers(name, queue)) {
    fail(ErrorKind::send_failed,
         "cannot carry the consumer offsets of group '{}': it has consumers on the target, which "
         "would get again what it had consumed. Stop them first",
         name);
  }
  position.needs_commit = true;  // If that is not allowed, it should fail now.
  return position;
}

std::set<std::int64_t> OffsetCarrier::group_starts_of(const QueueKey& stream) const {
  std::set<std::int64_t> group_starts;
  const auto found = groups_.streams().find(stream);
  if (found == groups_.streams().end()) return group_starts;
  for (const CarriedGroups::Share& share : found->second.shares) {
    if (share.passed > 0) group_starts.insert(share.passed);
  }
  return group_starts;
}

const TargetPlace& OffsetCarrier::note_stored(const QueueKey& stream, std::int64_t through,
                                              std::int64_t count, const SendResult& result) {
  TargetPlace& place = places_.at(stream);
  // A proxy answers with an error where its broker gave no answer, so any further try counts.
  place.may_have_copies = place.may_have_copies || result.tries > 1;
  if (result.queue_offset > place.end && !place.may_have_copies && !place.first_foreign) {
    place.first_foreign = place.end;
  }
  place.end = std::max(place.end, result.queue_offset + count);
  if (group_starts_of(stream).contains(through)) place.marks[through] = place.end;
  return place;
}

std::vector<CarriedOffset> OffsetCarrier::finish() {
  std::vector<CarriedOffset> offsets;
  for (const Position& position : positions_) {
    const TargetQueue& queue = position.queue;
    CarriedOffset set{
        position.group->target_name, queue.topic, {queue.broker, queue.id}, position.offset};
    if (const TargetPlace* place = position.place) {
      const auto mark = place->marks.find(position.passed);
      if (mark == place->marks.end()) {
        fail(ErrorKind::send_failed, "cannot set group '{}' in {}: the store has changed meanwhile",
             set.group, queue.describe());
      }
      const QueueOffset goal = std::min(mark->second, place->first_foreign.value_or(mark->second));
      set.held_back = std::max(goal, position.offset) < mark->second;
      if (goal > position.offset) {
        target_groups_.set_offset(set.group, queue, goal);
        set.offset = goal;
        if (!set.held_back) set.unknown_passed = goal - place->start - position.passed;
      }
    }
    offsets.push_back(std::move(set));
  }
  return offsets;
}

}  // namespace mqstore::replay
