#include "libstore/inspect/offset_files.hpp"

#include <nlohmann/json.hpp>

#include "libstore/config/config_file.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/search/queue_scope.hpp"

namespace mqstore {
namespace {

using nlohmann::json;

// A broker that does not create groups by itself would refuse the group's consumers.
void list_new_groups(const Store& store, const std::vector<OffsetChange>& changes) {
  std::optional<ConfigFile> file;
  bool added = false;
  for (const OffsetChange& change : changes) {
    if (change.before || is_lmq(change.group)) continue;
    if (!file) file.emplace(store, "subscriptionGroup.json").require_readable();
    json& groups = object_at(file->document(), "subscriptionGroupTable");
    if (groups.contains(change.group)) continue;
    groups[change.group] = {{"groupName", change.group}};  // The broker has defaults for the rest.
    added = true;
  }
  if (!added) return;
  advance_data_version(file->document());
  file->save();
}

}  // namespace

void save_offsets(const Store& store, const std::vector<OffsetChange>& changes) {
  const std::string name = ConsumerOffsets::file_name(store);
  ConfigFile file(store, name);
  bool changed = false;
  for (const OffsetChange& change : changes) {
    if (change.before == change.after) continue;
    const std::string key = change.queue.topic + "@" + change.group;
    if (name.starts_with("lmq") && is_lmq(change.group)) {
      object_at(file.document(), "lmqOffsetTable")[key] = change.after.value;
    } else {
      json& queues = object_at(object_at(file.document(), "offsetTable"), key);
      queues[std::to_string(change.queue.queue_id)] = change.after.value;
    }
    changed = true;
  }
  if (!changed) return;
  list_new_groups(store, changes);
  file.save();
}

}  // namespace mqstore
