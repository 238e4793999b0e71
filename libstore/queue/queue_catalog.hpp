#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "libstore/layout/store.hpp"
#include "libstore/queue/consume_queue.hpp"

namespace mqstore {

/// Finds and opens the queues of a store. Never writes. For one thread; `store` must outlive it.
class QueueCatalog {
 public:
  /// Throws unsupported if the queues are in a database that this build cannot read. One that it
  /// can is seen as it is now, however long the catalog lives.
  explicit QueueCatalog(const Store& store);
  /// Nothing instead of that error.
  [[nodiscard]] static std::optional<QueueCatalog> if_readable(const Store& store);

  /// Null if the queues are in files.
  [[nodiscard]] const QueueDatabase* database() const { return database_.get(); }
  /// Throws damaged if the database has shown damage.
  void require_sound_database() const;

  /// Those that are stored, of both kinds, sorted.
  [[nodiscard]] std::vector<std::string> topics() const;
  [[nodiscard]] std::vector<QueueKey> queues() const;
  [[nodiscard]] std::vector<QueueKey> queues_of(std::string_view topic) const;

  /// Which kind of directory the topic has; nothing if it has none.
  [[nodiscard]] std::optional<QueueKind> kind_of(std::string_view topic) const;

  /// An absent queue opens as an empty one, and so does a name that could not be a directory's.
  [[nodiscard]] ConsumeQueue open(const QueueKey& key) const;
  [[nodiscard]] ConsumeQueue open(const QueueKey& key, QueueKind kind) const;
  /// Every stored queue, sorted. Many are opened on several threads.
  [[nodiscard]] std::vector<std::pair<QueueKey, ConsumeQueue>> open_all() const;

  /// The size that the store's queue files have, or else should have.
  [[nodiscard]] std::int64_t file_bytes(QueueKind kind) const;

  /// The entry's tags code, looked up in consumequeue_ext/ if it is an address there.
  [[nodiscard]] std::int64_t tags_code(const QueueKey& key, const QueueEntry& entry) const;

 private:
  const Store& store_;
  std::shared_ptr<const QueueDatabase> database_;
  mutable std::array<std::int64_t, 2> file_bytes_{};
  mutable QueueKey ext_key_;
  mutable io::FileChain ext_files_;
};

/// Where a queue's files lie under a queue root. The topic must be a safe directory name.
[[nodiscard]] Path queue_directory(const Path& queue_root, const QueueKey& key);

/// "topic/id", fit for printing.
[[nodiscard]] std::string describe(const QueueKey& key);

}  // namespace mqstore
