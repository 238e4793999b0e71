#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/layout/store.hpp"
#include "mqstore/position.hpp"

// What ties a store to its replicas: its role, and in controller mode its epochs and its confirm
// offset. A replica cuts its log by the epochs alone; it compares no bytes.
namespace mqstore {

enum class StoreRole {
  plain,       ///< A master or a lone broker, or a slave whose conf we were not given.
  slave,       ///< Only the conf shows this: a slave's files are like its master's.
  controlled,  ///< A replica in controller mode, master or slave.
  dledger,
};

/// By the conf where it names the mode, else by the files.
[[nodiscard]] StoreRole role_of(const Store& store);

/// The time in which one master wrote. It ends where the next begins.
struct Epoch {
  std::int32_t number = 0;
  LogOffset start;

  friend bool operator==(const Epoch&, const Epoch&) = default;
};
using Epochs = std::vector<Epoch>;

/// One of the two files.
struct EpochText {
  enum class State {
    absent,
    sound,
    inconsistent,  ///< Its count or CRC is wrong. A broker goes on without it.
    unparsable,    ///< A broker that reads it does not start.
  };
  State state = State::absent;
  Epochs epochs;  ///< Empty unless it is sound.
};

[[nodiscard]] EpochText parse_epochs(std::string_view text);
/// A broker never writes an empty list, and reads the .bak in place of one. So to leave no epochs,
/// remove both files.
[[nodiscard]] std::string encode_epochs(std::span<const Epoch> epochs);

/// epochFileCheckpoint, or where storePathEpochFile puts it. For a copy of a store this is never
/// the file of the original.
[[nodiscard]] Path epoch_path(const Store& store);
[[nodiscard]] inline Path epoch_backup_path(const Store& store) {
  return epoch_path(store) += ".bak";
}

struct EpochFiles {
  EpochText file, backup;

  /// The .bak is the list before its last change, so it may lack the newest epoch.
  [[nodiscard]] bool uses_backup() const { return file.epochs.empty(); }
  /// The list that a broker goes by. Where the file is unparsable it does not start at all.
  [[nodiscard]] const Epochs& epochs() const { return (uses_backup() ? backup : file).epochs; }
};

[[nodiscard]] EpochFiles read_epochs(const Store& store);

/// Without those that start at or after `end`, as a broker leaves them when it cuts its log there.
[[nodiscard]] Epochs epochs_before(std::span<const Epoch> epochs, LogOffset end);

/// Up to where two logs have one history: the smaller of the two ends of the newest epoch that both
/// have with the same start. It lies beyond the end of a log that has lost a part of that epoch.
/// Nothing if they share no epoch.
[[nodiscard]] std::optional<LogOffset> common_point(std::span<const Epoch> ours, LogOffset our_end,
                                                    std::span<const Epoch> theirs,
                                                    LogOffset their_end);

/// Where a broker in controller mode stops dispatching; nothing in any other mode. The checkpoint
/// is saved only now and then, so after a crash queues may go beyond it.
[[nodiscard]] std::optional<LogOffset> confirm_offset(const Store& store);

}  // namespace mqstore
