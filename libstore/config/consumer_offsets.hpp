#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "formats/timer_layout.hpp"
#include "libstore/config/config_file.hpp"
#include "mqstore/offsets.hpp"

// The places in queues that a broker saves: those of consumer groups, delay levels and the timer.
namespace mqstore {

/// The broker's own groups. The second saves the last offset that it has read, not the next.
inline constexpr std::string_view kTransactionGroup = "CID_RMQ_SYS_TRANS",
                                  kReviveGroup = "CID_RMQ_SYS_REVIVE_GROUP";

/// The offsets that consumer groups have committed, from consumerOffset.json or, on a broker with
/// LMQs, lmqConsumerOffset.json. In RocksDB one table has both kinds, and goes by the first name.
class ConsumerOffsets {
 public:
  using ByQueue = std::map<QueueKey, QueueOffset>;
  using Groups = std::set<std::string, std::less<>>;

  /// Throws as ConfigFile::require_readable() does. If groups are named, it keeps `only` those.
  explicit ConsumerOffsets(const Store& store, const Groups& only = {});
  /// For answers that can do without them: warns of why they are missing.
  [[nodiscard]] static std::optional<ConsumerOffsets> if_readable(const Store& store,
                                                                  const Groups& only = {});
  /// Those of another broker than `store`'s. `path` is its store, a copy of its table, or a folder
  /// that has the table or a config/ with it. Throws Error, naming what is there instead.
  [[nodiscard]] static ConsumerOffsets of_other_broker(const Store& store, const Path& path);

  /// The name in config/ of the file that this store's broker uses.
  [[nodiscard]] static std::string file_name(const Store& store);

  [[nodiscard]] const std::map<std::string, ByQueue, std::less<>>& by_group() const {
    return by_group_;
  }
  /// As stored, with no check against the queue's range.
  [[nodiscard]] std::optional<QueueOffset> find(std::string_view group,
                                                const QueueKey& queue) const;
  /// Those in which the group has committed an offset, and the retry topics that it may have.
  [[nodiscard]] std::set<std::string> topics_of(std::string_view group) const;

  [[nodiscard]] ConfigFile::Source source() const { return source_; }

 private:
  ConsumerOffsets() = default;
  static ConsumerOffsets in_copied_database(const Path& config);
  void take(ConfigFile& file, const Groups& only);
  [[nodiscard]] VisitJsonRow taking(const Groups& only);

  std::map<std::string, ByQueue, std::less<>> by_group_;
  ConfigFile::Source source_ = ConfigFile::Source::absent;
};

/// The groups in subscriptionGroup.json, which include those that never committed an offset.
[[nodiscard]] std::vector<std::string> subscription_groups(const Store& store);
/// The text of a subscriptionGroup.json that gives these groups the broker's defaults.
[[nodiscard]] std::string print_groups(const std::set<std::string>& groups);

/// The files that hold the changes, with all else kept, and their .bak files. A group that gets its
/// first offset is also listed in subscriptionGroup.json.
[[nodiscard]] ConfigTexts with_offsets(const Store& store, std::span<const OffsetChange> changes);

/// Another broker's table of consumer offsets, in the form of ConsumerOffsets::file_name(store).
[[nodiscard]] std::string offsets_as_in(const Store& store, std::string_view text);

/// The start of timercheck. What the file lacks reads as zeros.
[[nodiscard]] TimerCheckpoint read_timer_checkpoint(const Store& store);

struct SavedPosition {
  std::string file;   ///< Its name in config/.
  std::string group;  ///< Empty for the broker's own delay and timer positions.
  QueueKey queue;
  QueueOffset offset;
};

/// From every file that can be read, a file at a time.
void for_each_saved_position(const Store& store, const std::function<void(SavedPosition)>& visit);
/// The next offset that each delay level delivers, by its queue id.
[[nodiscard]] std::map<std::int32_t, QueueOffset> read_delay_positions(const Store& store);
/// The content of one file with these positions; of two for one queue, the later counts. Those of
/// the timer are only ever lowered.
[[nodiscard]] std::string with_positions(const Store& store,
                                         std::span<const SavedPosition> positions);
/// The same for positions in any files. Each of those files is set in `texts`.
void put_positions(const Store& store, std::span<const SavedPosition> positions,
                   ConfigTexts& texts);

}  // namespace mqstore
