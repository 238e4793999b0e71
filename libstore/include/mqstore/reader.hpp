#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/message.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

/// The broker's GetMessageStatus.
enum class PullStatus {
  found,
  no_message_in_queue,
  offset_too_small,
  offset_overflow_one,
  offset_overflow_badly,
  offset_found_null,     ///< The queue file is missing.
  no_matched_message,    ///< The entries there hold no message.
  message_was_removing,  ///< The log segment is missing.
};

struct PullResult {
  PullStatus status = PullStatus::no_message_in_queue;
  QueueOffset next_offset;  ///< Where to pull from next.
  QueueRange range;
  std::vector<StoredMessage> messages;
};

struct SelectedMessage : StoredMessage {
  /// Of a pending delayed or timer message. The property "REAL_TOPIC" says where it is bound.
  std::optional<Timestamp> due;
};

/// Reads a store. It never creates, locks or changes anything, so it works on a read-only mount
/// and beside a running broker. Each call sees the store as it is then. For one thread at a time.
///
/// The first use installs a SIGBUS handler, which passes on every fault that is not in a file of
/// ours. Every function throws Error.
class MQSTORE_API Reader {
 public:
  explicit Reader(const std::filesystem::path& store, const StoreOptions& options = {});
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  /// Every queue that has a directory, or rows in RocksDB, sorted.
  [[nodiscard]] std::vector<QueueKey> queues() const;
  /// A fully expired queue has min = max; an unknown one has 0 and 0. Here and below, a crashed
  /// store answers as it would after a broker's recovery.
  [[nodiscard]] QueueRange range(const QueueKey& queue) const;

  /// The message whose record starts at `offset`; nothing if no intact one does.
  [[nodiscard]] std::optional<StoredMessage> read_at(LogOffset offset) const;
  /// Up to `max_messages` from `offset` on. Throws damaged if the first entry leads to no intact
  /// record, where a broker would hand out the bytes unchecked.
  [[nodiscard]] PullResult pull(const QueueKey& queue, QueueOffset offset,
                                std::size_t max_messages = 32) const;
  /// The first offset stored at or after `time`, else the queue's max.
  [[nodiscard]] QueueOffset offset_at_time(const QueueKey& queue, Timestamp time) const;

  /// The next offset that the group will consume, as last saved by the broker.
  [[nodiscard]] std::optional<QueueOffset> committed_offset(std::string_view group,
                                                            const QueueKey& queue) const;

  /// Called for one message at a time, not always on the caller's thread, and must not use this
  /// Reader. False stops the reading.
  using Visit = std::function<bool(const SelectedMessage&)>;

  /// Visits the selected messages in log order, and reads on past damage. The answer is the same
  /// whether queues and index are complete or not. This is also how to look up a key or an id.
  SelectionSummary select(const Selection& selection, const Visit& visit) const;

  /// The same, and then the messages that are stored from now on. `keep_waiting` is called many
  /// times a second; false ends it, and so do the selection's limit and end time.
  SelectionSummary follow(const Selection& selection, const Visit& visit,
                          const std::function<bool()>& keep_waiting) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mqstore
