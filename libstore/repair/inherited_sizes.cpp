#include "libstore/repair/inherited_sizes.hpp"

#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/queue/queue_catalog.hpp"

namespace mqstore {

void inherit_file_sizes(Store& store, const Store& replica) {
  if (!store.options().broker_conf.empty() || replica.is_bare_log()) return;
  Settings& settings = store.settings();
  const auto is_empty = [](const Store& owner, const Path& directory) {
    return io::list_directory(directory, owner.read_errors()).empty();
  };

  for (const QueueKind kind : {QueueKind::simple, QueueKind::batch}) {
    auto& bytes =
        kind == QueueKind::batch ? settings.batch_queue_file_bytes : settings.queue_file_bytes;
    if (bytes || replica.has_rocksdb_queues() || is_empty(replica, replica.queue_root(kind))) {
      continue;
    }
    bytes = QueueCatalog(replica).file_bytes(kind);
  }

  if (settings.index_slots || settings.index_entries || !is_empty(store, store.index_directory())) {
    return;
  }
  const KeyIndex index(replica);
  if (const auto& geometry = index.geometry(); geometry && !index.files().empty()) {
    settings.index_slots = geometry->slots;
    settings.index_entries = geometry->entries;
  }
}

}  // namespace mqstore
