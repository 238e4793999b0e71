#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "libstore/replay/carried_groups.hpp"
#include "libstore/replay/resume_file.hpp"
#include "libstore/replay/target_groups.hpp"

// Sets the groups on the target. A group's position in a queue there is its committed offset, or
// else the queue's min. For each queue of its topics:
//
//   The group must pass   And                                     Then
//   nothing               -                                       Its position is committed.
//   some messages         another stream goes to the queue        Refused.
//                         its position is before the queue's end  Refused: it would miss those.
//                         it has consumers                        Refused: they would get all.
//                         another producer writes meanwhile       It is set to that message.
//                         otherwise                               It is set past them.
//
// The offset past them is that of the broker's acknowledgement, so copies left by a try with no
// answer do not shift it. It is set only when all is sent, and a group is never moved back.
namespace mqstore::replay {

class OffsetCarrier {
 public:
  /// The arguments must outlive it.
  OffsetCarrier(const CarriedGroups& groups, Target& target)
      : groups_(groups), target_(target), target_groups_(target) {}

  /// Before anything is sent: makes every check, then creates the groups and commits their
  /// positions. `earlier` is what the resume file has.
  void prepare(const ResumePoints& earlier);
  [[nodiscard]] std::vector<std::string> created_groups() const {
    return {created_.begin(), created_.end()};
  }

  /// The numbers of messages at which a group begins in the stream, other than 0.
  [[nodiscard]] std::set<std::int64_t> group_starts_of(const QueueKey& stream) const;
  /// For a stream that has group starts: a request of `count` messages has brought it to `through`.
  /// On the network thread.
  const TargetPlace& note_stored(const QueueKey& stream, std::int64_t through, std::int64_t count,
                                 const SendResult& result);
  /// Of the streams that have group starts. Not while a request is pending.
  [[nodiscard]] const std::map<QueueKey, TargetPlace>& places() const { return places_; }

  /// After everything was acknowledged.
  [[nodiscard]] std::vector<CarriedOffset> finish();

 private:
  /// One group in one queue.
  struct Position {
    const CarriedGroups::Group* group = nullptr;
    TargetQueue queue;
    QueueOffset offset;
    bool needs_commit = false;
    std::int64_t passed = 0;
    const TargetPlace* place = nullptr;  ///< Set if `passed` is not 0.
  };

  void place_streams(const ResumePoints& earlier);
  void place_stream(const QueueKey& stream, const TargetQueue& queue,
                    const StreamProgress& earlier);
  [[nodiscard]] Position find_position(std::size_t group, const TargetQueue& queue);

  const CarriedGroups& groups_;
  Target& target_;
  TargetGroups target_groups_;
  std::map<TargetQueue, std::set<QueueKey>> streams_by_queue_;
  std::map<QueueKey, TargetPlace> places_;
  std::vector<Position> positions_;
  std::set<std::string> created_;
};

}  // namespace mqstore::replay
