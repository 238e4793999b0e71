#pragma once

#include <set>
#include <unordered_map>

#include "libstore/copy/record_copier.hpp"
#include "libstore/verify/survey.hpp"

// Which records a narrowed copy takes. A record belongs to the topic that its message was sent to,
// wherever it lies now: parked, retried, or as pop's note of it.
//
//   Of a chosen topic, stored          Is taken
//   between the two times              yes; but no timer that was settled only after them
//   before them                        if it is parked and still waits
//   after them                         if it goes on with a message from before: a timer that was
//                                      rolled, a half message that was checked, a retry that is not
//                                      consumed; or if it is pop's unread note of one that is taken
//
// An op record is taken if it names a half record that is. So nothing that is settled in the source
// is open in the copy.
namespace mqstore {

[[nodiscard]] inline bool is_narrowed(const CopyOptions& options) {
  return !options.topics.empty() || options.begin || options.end;
}

/// Throws bad_input for a topic that the store lacks, or that cannot be copied by itself.
void check_chosen_topics(const Store& store, const CopyOptions& options);

/// The stretch from the first record stored at or after one time, to the last at or before another.
struct TimeWindow {
  /// Call it for each batch of the log, in order.
  void follow(const DispatchBatch& batch, const CopyOptions& options);

  LogRange records{kNoLimit, {}};
};

class RecordSelector {
 public:
  /// Both references must outlive it.
  RecordSelector(const Survey& source, const CopyOptions& options, TimeWindow window);

  /// Whether the topic is listed in the copy, and keeps its counters, even without a message.
  [[nodiscard]] bool keeps_topic(std::string_view topic) const;
  /// No record outside it is taken.
  [[nodiscard]] LogRange records_to_read() const;
  /// Call it in log order.
  [[nodiscard]] bool takes(const RecordView& record, const RecordCopier& copied);

 private:
  void find_retry_topics();
  void find_timers_to_leave_out();
  [[nodiscard]] bool is_of_chosen_topic(const RecordView& record) const;
  [[nodiscard]] bool is_pending(const RecordView& record) const;
  [[nodiscard]] bool is_open_pop_record(const RecordView& record, const RecordCopier& copied) const;
  [[nodiscard]] bool continues_earlier_message(const RecordView& record) const;
  void find_later_copies();
  void note_earlier_copy(const RecordView& record);

  const Survey& source_;
  const CopyOptions& options_;
  LogRange window_;
  /// The chosen topics and their pop retry topics; then the other retry topics of their groups.
  std::set<std::string, std::less<>> topics_, retry_topics_;
  std::vector<LogOffset> pending_, timers_left_out_;  ///< Sorted.
  QueueMap<QueueOffset> last_revived_, retries_consumed_;
  /// By the id of each later copy: whether a record before the end time has it too.
  std::unordered_map<std::uint64_t, bool> has_earlier_copy_;
};

}  // namespace mqstore
