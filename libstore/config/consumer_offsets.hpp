#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libstore/layout/store.hpp"
#include "mqstore/position.hpp"

namespace mqstore {

/// The offsets that consumer groups have committed, from consumerOffset.json or, on a broker with
/// light queues, lmqConsumerOffset.json.
class ConsumerOffsets {
 public:
  using ByQueue = std::map<QueueKey, QueueOffset>;

  /// Throws unsupported if they are in RocksDB, and damaged if neither file nor .bak is usable.
  explicit ConsumerOffsets(const Store& store);

  /// The name in config/ of the file that this store's broker uses.
  [[nodiscard]] static std::string file_name(const Store& store);

  [[nodiscard]] const std::map<std::string, ByQueue, std::less<>>& by_group() const {
    return by_group_;
  }
  /// As stored, with no check against the queue's range.
  [[nodiscard]] std::optional<QueueOffset> find(std::string_view group,
                                                const QueueKey& queue) const;

 private:
  std::map<std::string, ByQueue, std::less<>> by_group_;
};

/// The groups in subscriptionGroup.json, which include those that never committed an offset.
[[nodiscard]] std::vector<std::string> subscription_groups(const Store& store);

}  // namespace mqstore
