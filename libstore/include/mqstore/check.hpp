#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/position.hpp"
#include "mqstore/store_options.hpp"

// Checking a store and repairing it. Every function throws Error if it cannot do its job; what is
// wrong with the store is a result. Texts are for people and may change, while codes are stable.
namespace mqstore {

enum class Severity {
  note,
  warning,
  error,  ///< Data is damaged or unreachable, or a broker would fail or misbehave.
};

/// One fault, or several of one kind.
struct Finding {
  Severity severity = Severity::note;
  std::string code;            ///< See mqstore-verify(1).
  std::filesystem::path file;  ///< A file or directory.
  /// A log offset; for a finding about a queue, a queue offset.
  std::optional<std::int64_t> offset;
  std::string message;
  std::string fix;  ///< A command or an instruction; empty if nothing needs doing.
};

/// What a stock broker would do with the store as it is.
struct RestartForecast {
  std::string broker_version;
  bool starts = true;
  std::string obstacle;                ///< Why it would not start.
  std::int64_t discards_messages = 0;  ///< Intact messages that its recovery would destroy.
  std::optional<LogOffset> cuts_at;    ///< Where it would cut the log, if that destroys any.
  bool cuts_only_queues = false;       ///< Those messages stay in the log, but lose their entries.
  bool is_version_assumed = false;     ///< None was given, and a store does not record it.
  /// What it would do wrong with timer messages, to follow "it would"; empty if nothing.
  std::string timer_harm;
};

/// The bytes of the log from `begin` up to `end`.
struct LogSpan {
  LogOffset begin, end;
};

/// Consecutive offsets of one queue whose messages no longer exist.
struct LostMessages {
  QueueKey queue;
  QueueOffset first;
  std::int64_t count = 0;
  /// The store times of the intact records on both sides, where there are any.
  std::optional<Timestamp> stored_from, stored_until;
  /// The rest is read from damaged bytes, and is empty where those do not tell.
  std::string real_topic;  ///< Where a delayed, timer, half or retried message was sent.
  std::string msg_id;
  std::vector<std::string> keys;
};

struct VerifyReport {
  std::int64_t messages = 0;      ///< Intact records, less those that a repair wrote.
  std::vector<Finding> findings;  ///< The gravest first.
  RestartForecast restart;
  LogSpan log;  ///< The part that was read.
  std::int64_t segment_bytes = 0;
  std::vector<LogSpan> damage;     ///< In log order. A torn tail lies after `log.end`.
  std::vector<LostMessages> lost;  ///< As far as queues and damaged bytes tell.
  std::vector<std::filesystem::path> log_directories;  ///< Those that were read.
  /// The conf that the forecast follows. If empty, it assumes one that fits the files.
  std::filesystem::path conf;

  [[nodiscard]] bool ok() const {
    return findings.empty() || findings.front().severity != Severity::error;
  }
};

/// Checks log, queues, index, checkpoint and config files. Never writes, and works beside a broker.
/// Without a `broker_version` such as "4.9.8", the forecast is the worst among the versions that
/// could have written the store.
[[nodiscard]] MQSTORE_API VerifyReport verify(const std::filesystem::path& store,
                                              std::string_view broker_version = {},
                                              const StoreOptions& options = {});

/// Whether a broker may be started: ok() if its start would succeed and harm nothing. An error that
/// the start does not make worse is given as a warning. It reads only the part of the log that a
/// recovery reads, unless that part raises a doubt which only the rest can settle. An empty
/// directory passes, and a store that is in use does not. Never writes.
[[nodiscard]] MQSTORE_API VerifyReport preflight(const std::filesystem::path& store,
                                                 std::string_view broker_version = {},
                                                 const StoreOptions& options = {});

/// What a consumer finds at the queue offset of a lost message.
enum class Holes {
  stand_in,  ///< A marked message that repair writes where the lost one was.
  repeat,    ///< The message before it, again.
};

struct RepairChoices {
  Holes holes = Holes::stand_in;
  std::vector<std::string> restore_topics;  ///< Deleted topics to bring back from the log.
  bool create_config = false;               ///< List the topics even if there is no config/.
  /// Go on though a log directory is absent or empty: its files are lost, and not just unmounted.
  bool log_is_gone = false;
  /// Replicas, backups, log directories or segments. They are only read. What the store has lost is
  /// taken from them, as far as they are proven to share its history.
  std::vector<std::filesystem::path> from;
};

struct RepairAction {
  std::string code;  ///< See mqstore-repair(1).
  std::filesystem::path file;
  std::string message;
};

struct RepairReport {
  std::vector<RepairAction> actions;  ///< Empty if there was nothing to do.
  std::vector<LostMessages> lost;
  std::vector<Finding> unmended;  ///< Errors that only the operator can settle.
  std::int64_t healed = 0;        ///< Messages that are taken from RepairChoices::from.
  /// What the repair means for replicas, and why a source or a part of it is not used.
  std::vector<Finding> warnings;
};

/// What repair() would do. Never writes.
[[nodiscard]] MQSTORE_API RepairReport plan_repair(const std::filesystem::path& store,
                                                   const RepairChoices& choices = {},
                                                   const StoreOptions& options = {});

/// Repairs the store in place, after saving all that it replaces under STORE/mqstore/repair/. If it
/// is interrupted, even by a power cut, the next repair() or undo_repair() finishes the job.
MQSTORE_API RepairReport repair(const std::filesystem::path& store,
                                const RepairChoices& choices = {},
                                const StoreOptions& options = {});

/// Writes a repaired copy into `output`, an absent or empty directory, and leaves `store` alone.
/// What the disk fails to read is retried, and then counts as damage. If it is interrupted, the
/// copy cannot be opened as a store, and the same call goes on with it.
MQSTORE_API RepairReport repair_copy(const std::filesystem::path& store,
                                     const std::filesystem::path& output,
                                     const RepairChoices& choices = {},
                                     const StoreOptions& options = {});

/// Takes the last repair back byte for byte, and returns the actions that it had taken. Throws
/// bad_input if there is none, or if the store has been written since.
MQSTORE_API std::vector<RepairAction> undo_repair(const std::filesystem::path& store,
                                                  const StoreOptions& options = {});

}  // namespace mqstore
