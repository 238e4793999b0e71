#pragma once

#include <map>
#include <optional>
#include <set>

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/reconcile/queue_view.hpp"
#include "libstore/trace/message_history.hpp"
#include "mqstore/trace.hpp"

namespace mqstore {

/// Judges a message, and each group, by what the store holds. For one thread.
class TraceVerdicts {
 public:
  /// The positions must have been read before the log. A running broker writes a copy before it
  /// moves the position that led to it.
  struct Basis {
    const ConsumerOffsets* offsets = nullptr;
    std::map<std::int32_t, QueueOffset> delay_positions;
    Timestamp last_store_time = 0;
    bool may_lack_records = false;  ///< Damage was met, so nothing follows from what is absent.
  };

  TraceVerdicts(const Store& store, Basis basis)
      : store_(store.without_reports()), basis_(std::move(basis)) {}

  /// Sets `state`, `reason` and `groups`.
  void judge(const MessageHistory& history, TracedMessage& message);

 private:
  using OfMessage = std::pair<TracedMessage::State, std::string>;
  using OfGroup = std::pair<GroupVerdict::State, std::string>;

  OfMessage of_message(const MessageHistory& history);
  [[nodiscard]] OfMessage of_transaction(const MessageHistory& history,
                                         const MessageCopy& last) const;
  [[nodiscard]] OfMessage of_parked(const MessageCopy& last) const;
  [[nodiscard]] std::set<std::string> groups_of(const MessageHistory& history) const;
  OfGroup of_group(const MessageHistory& history, const std::string& group);
  OfGroup of_queued(const MessageHistory& history, const std::string& group,
                    const MessageCopy& copy);
  [[nodiscard]] bool reads_topic(const std::string& group, const std::string& topic) const;
  [[nodiscard]] bool is_long_past(Timestamp due) const;
  /// Nothing if the store has no queues that can be read.
  std::optional<QueueView> view_of(const QueueKey& queue);

  Store store_;
  Basis basis_;
  std::optional<QueueViews> views_;
};

}  // namespace mqstore
