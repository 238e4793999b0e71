#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/input.hpp"
#include "mqstore/producer.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"

// Sends many messages to a cluster, from files or from a store. Link mqstore::producer.
// The first message that cannot be sent ends the job; that is a result, with the totals so far.
// Callbacks may be empty, and the views that they get are valid only during the call.
namespace mqstore {

struct Acknowledgement {
  std::string_view topic;
  const SendResult& result;
  std::optional<LogOffset> source;  ///< Where a replayed message is in the store.
};

struct SendOptions {
  ProducerOptions producer;
  double per_second = 0;  ///< At most so many messages; 0 is no limit.

  /// Called often, from any thread. True ends the job, once the pending replies are in.
  std::function<bool()> stop_asked;
  /// Called before each request, and may delay it.
  std::function<void()> before_request;
  /// Called on the client's thread, so it must neither wait nor throw.
  std::function<void(const Acknowledgement&)> on_acknowledged;
};

/// Counts of messages.
struct SendTotals {
  std::int64_t sent = 0;         ///< Acknowledged.
  std::int64_t failed = 0;       ///< Given up on, with or without a try.
  std::int64_t retried = 0;      ///< Of either: took more than one try.
  std::int64_t unknown = 0;      ///< Of either: had a try with no answer, which may have stored it.
  std::int64_t not_durable = 0;  ///< Of the sent: not flushed or replicated as the broker should.
  std::string error;             ///< What ended the job early, if anything did.
};

struct SendInputOptions {
  SendOptions sending;
  bool queue_by_key = false;  ///< Choose a message's queue by the hash of its first key.
  bool oneway = false;        ///< Ask for no replies.
  std::function<void(std::string_view)> on_warning;
};

/// Throws bad_input for bad options. An input that cannot be read is reported in the totals.
[[nodiscard]] MQSTORE_API SendTotals send_input(const Input& input,
                                                const SendInputOptions& options);

/// Why a replay does not send a selected record.
enum class SkipReason {
  delayed,  ///< Held for a delay or timer; its delivered copy is a record of its own.
  half,     ///< A transaction's message before its commit.
  rolled_back,
  retry,        ///< One group's retry or dead letter, which was not asked for.
  bookkeeping,  ///< The broker's own records, and repair's.
  unreadable,   ///< It does not say where it belongs, or its inner batch is broken.
  too_far_off,  ///< Due later than the target can delay a message.
};

struct SkippedMessage {
  SkipReason reason = SkipReason::delayed;
  LogOffset log_offset;
  std::string_view msg_id, real_topic, producer_group;  ///< Empty where it has none.
};

struct ReplayPlan {
  std::map<std::string, std::int64_t> topics;  ///< Messages to send, by the target's topic.
  std::int64_t messages = 0;                   ///< Their sum.
  std::int64_t already_sent = 0;               ///< According to the resume file.
  std::int64_t retries = 0;                    ///< Of the messages: sent to their first topic.
  std::int64_t waiting_retries = 0;  ///< Of a group's backlog: still delayed, and so not selected.
  /// With carry_offsets: how many messages each group will get, those already sent included.
  std::map<std::string, std::int64_t> backlogs;
};

struct ReplayOptions {
  SendOptions sending;  ///< A replay always batches. Of auto_batch, only the two sizes count.
  std::map<std::string, std::string, std::less<>> topic_map;  ///< From the store's to the target's.
  std::filesystem::path resume_file;  ///< Progress is kept here. It must be outside the store.
  bool create_topics = false;
  std::string cluster;          ///< Where to create them, if there are several.
  bool follow = false;          ///< Then wait for new messages, until asked to stop.
  bool keep_born_time = false;  ///< Batch only messages that were born in the same millisecond.
  double speed = 0;             ///< Keep the original pace, this many times as fast; 0 does not.
  bool dry_run = false;         ///< Only make the plan: contact nobody and write nothing.

  std::function<void(const SkippedMessage&)> on_skip;
  /// Called before anything is sent.
  std::function<void(const ReplayPlan&)> on_plan;

  /// Creates the selection's groups on the target, sends each its own retries, and sets it to where
  /// it had got to. Beside the groups, the selection may only name a topic.
  bool carry_offsets = false;
};

/// Where a group stands in one queue of the target, with names as they are there.
struct CarriedOffset {
  std::string group, topic;
  BrokerQueue queue;
  QueueOffset offset;
  /// Messages before the offset that were not acknowledged to the replay. A try with no answer may
  /// have stored them; so may another producer.
  std::int64_t unknown_passed = 0;
  /// The offset is that of another producer's message, so the group will also get some again.
  bool held_back = false;
};

struct ReplayResult {
  ReplayPlan plan;
  SendTotals totals;
  SelectionReport selected;
  std::map<SkipReason, std::int64_t> skipped;
  std::vector<std::string> created_topics;
  bool stopped = false;  ///< Before the end of the selection.
  std::vector<std::string> created_groups;
  std::vector<CarriedOffset> offsets;  ///< Empty unless everything was sent.
};

/// Sends the selected messages, each queue's in order. `store` is only read, and may be a bare log.
/// Before it sends, it throws for a topic that the target lacks or would refuse, for a resume
/// file whose messages are not the first of this selection, and for offsets that cannot be carried.
[[nodiscard]] MQSTORE_API ReplayResult replay_messages(const std::filesystem::path& store,
                                                       const Selection& selection,
                                                       const ReplayOptions& options,
                                                       const StoreOptions& store_options = {});

}  // namespace mqstore
