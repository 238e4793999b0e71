#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "tests/crash/ledger.hpp"

namespace mqstore::crash {

inline const StoreOptions kOneJob{.jobs = 1};

/// A store with tiny files, what it owes, and the things that a test does to it.
class Site {
 public:
  static constexpr std::int64_t kSegmentBytes = 2048;

  explicit Site(Path root) : store(std::move(root)) {}

  struct Appending {
    /// The number of messages in each call to the writer.
    std::vector<int> batches;
    /// They take the messages in turn.
    std::vector<QueueKey> queues = {{"orders", 0}, {"orders", 1}, {"audit", 0}};
    FlushMode flush = FlushMode::async;
    bool dispatch = true;
  };
  void append(const Appending& how);
  void reput(const ReputOptions& options = {}) const;
  void rebuild_index(const IndexShape& shape = {}) const;
  /// Afterwards the store must be whole, in the eyes of verify too.
  void repair();
  /// Deletes the oldest segments, as a broker would.
  void expire(int segments);

  Path store;
  std::int64_t queue_file_entries = 3;
  Ledger ledger;
  /// Held while the ledger changes: steps are also taken, and observed, on the writer's threads.
  inline static std::mutex mutex;
  /// Called with the mutex held, after more has been promised.
  std::function<void()> on_promise = [] {};
};

}  // namespace mqstore::crash
