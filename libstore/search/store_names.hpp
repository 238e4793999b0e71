#pragma once

#include "formats/topic_names.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/selected_names.hpp"

// The topics and groups of a store that need special treatment.
namespace mqstore {

/// A group under which the broker saves its own progress.
[[nodiscard]] inline bool is_broker_group(std::string_view group) {
  return group == kTransactionGroup || group == kReviveGroup;
}

[[nodiscard]] inline NameSet names_in_directory(const Path& directory) {
  NameSet names;
  for (auto& entry : io::list_directory(directory)) names.insert(std::move(entry.name));
  return names;
}

/// The groups and topics that a store lists, to tell the parts of a retry topic's name apart.
struct KnownNames {
  explicit KnownNames(const Store& store) {
    for (std::string& group : subscription_groups(store)) groups.insert(std::move(group));
    for (std::string& topic : known_topics(store)) topics.insert(std::move(topic));
  }

  [[nodiscard]] bool has(const PopRetryName& parts) const {
    return groups.contains(parts.group) && topics.contains(parts.topic);
  }

  NameSet groups, topics;
};

/// The topics that have batch queues.
[[nodiscard]] inline NameSet batch_topics(const Store& store) {
  return names_in_directory(store.queue_root(QueueKind::batch));
}

[[nodiscard]] inline Path compaction_log_directory(const Store& store) {
  return store.root() / "compaction" / "compactionLog";
}

/// The topics that have a compacted log.
[[nodiscard]] inline NameSet compacted_topics(const Store& store) {
  return names_in_directory(compaction_log_directory(store));
}

}  // namespace mqstore
