#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/input.hpp"
#include "mqstore/message.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

enum class FlushMode {
  async,  ///< append() returns once a kill cannot lose the message. Syncs are 0.5 s apart.
  sync,   ///< append() returns once the message is on disk. Concurrent calls share one sync.
};

struct WriterOptions {
  static constexpr std::int32_t kMaxQueues = 65536;
  enum class TopicType { normal, fifo, delay, transaction };

  FlushMode flush = FlushMode::async;
  /// Build queues and index on a background thread. If false, reput() or a broker's start does it.
  bool dispatch = true;
  /// For bodies of 4 KiB and more.
  Compression compression = Compression::none;
  /// How many queues a new topic gets.
  std::int32_t queues = 4;
  /// Choose a message's queue by the hash of its first key, not in turn.
  bool queue_by_key = false;
  /// Goes into each record, and so into its offset id.
  std::string store_host = "127.0.0.1:10911";

  /// For a new store. An existing store that contradicts them is an error.
  std::optional<std::int64_t> segment_bytes, queue_file_entries;
  IndexShape index;

  /// Park delayed, timer and half messages in the broker's own topics, and choose the queue by
  /// __SHARDINGKEY. If false, those properties are only stored.
  bool as_broker = false;
  /// The attribute message.type of new topics. A message for a topic of another type is refused.
  std::optional<TopicType> topic_type;
};

/// Where a message was stored. A prepared or rollback message has no place in its queue.
struct Receipt {
  std::int32_t queue_id = 0;
  QueueOffset queue_offset;
  LogOffset log_offset;
  std::string msg_id;  ///< Its UNIQ_KEY.
};

struct AppendInputOptions {
  /// Take "storeTimestamp" and "storeHost" from the message objects that have them.
  bool keep_store_time = false;
  /// Gets a JSON line for each stored message, in order, at the point where append() would return.
  /// The text is valid only during the call, which may be on any thread.
  std::function<void(std::string_view json_lines)> on_stored;
  /// Called often, from any thread. True ends a pipe; for a file that is not done, it is an error.
  std::function<bool()> stop_asked;
};

struct AppendTotals {
  std::int64_t messages = 0, bytes = 0;
};

/// Appends to a store, and lists its topics in topics.json, so that a broker serves them. It holds
/// the broker's lock while it is open. Safe to call from several threads. Every function throws
/// Error: after bad_input the writer goes on working, and after any other kind it must be closed.
class MQSTORE_API Writer {
 public:
  /// Creates the store if the directory is absent or empty. Unless mqstore itself last closed it,
  /// the whole log is checked first: a crash is recovered from, but damage that no crash leaves
  /// throws damaged, with nothing changed.
  explicit Writer(const std::filesystem::path& store, const WriterOptions& options = {},
                  const StoreOptions& store_options = {});
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  /// Closes, but cannot report a failure; call close() for that.
  ~Writer();

  Receipt append(const Message& message);
  /// Stores the messages together, as a broker stores a batch: side by side in one segment, with
  /// one store time. If one of them is refused, none is stored.
  std::vector<Receipt> append_batch(std::span<const Message> messages);
  /// The fast way in: it parses and encodes on all of the store's threads, allocates nothing per
  /// ordinary message, and stores in the input's order. If it throws, the messages before that stay
  /// stored. The input's `topic` is listed even if there is no message.
  void append_input(const Input& input, const AppendInputOptions& options = {});

  /// What this writer has put in the log, even after a failure. Not while another thread appends.
  [[nodiscard]] AppendTotals totals() const;

  /// Returns once all that was appended is on disk and, if this writer dispatches, can be read.
  void flush();
  /// Finishes dispatch, syncs, and leaves the store as a broker's clean shutdown would.
  void close();
  /// Like close(), but removes the store if this writer created it, it has no message, and no other
  /// writer waits for it.
  void abandon();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mqstore
