#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "libstore/config/topic_table.hpp"
#include "libstore/search/search.hpp"

namespace mqstore::replay {

/// The selected messages of a store, with inner batches split, to be read more than once.
class Source {
 public:
  /// Called on one thread at a time. False stops the reading.
  using Visit = std::function<bool(const Match&)>;

  Source(CommitLog& log, Selection selection);

  SelectionSummary read(const Visit& visit);
  /// Then waits for new messages, calling `idle` in between, until that returns false.
  SelectionSummary follow(const Visit& visit, const std::function<bool()>& idle);

  [[nodiscard]] const Store& store() const { return log_.store(); }
  [[nodiscard]] const Selection& selection() const { return selection_; }

  /// How many queues the broker had for a topic; 0 if the store does not say.
  [[nodiscard]] std::int32_t queue_count(std::string_view topic);

  /// How many of the group's retries this selection leaves out because they are still delayed.
  [[nodiscard]] std::int64_t count_waiting_retries();

 private:
  CommitLog& log_;
  Selection selection_;
  QueueScope scope_;  ///< Fixed once, since a live broker moves the committed offsets.
  DamageReport damage_;
  std::optional<TopicTable> topics_;
};

}  // namespace mqstore::replay
