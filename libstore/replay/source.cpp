#include "libstore/replay/source.hpp"

#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"

namespace mqstore::replay {

Source::Source(CommitLog& log, Selection selection)
    : log_(log),
      selection_(std::move(selection)),
      scope_(QueueScope::of(log.store(), selection_)),
      damage_(log) {
  // Splitting rules out the key index, so a look-up does without it where nothing needs splitting.
  selection_.unpack = (selection_.key.empty() && selection_.id.empty()) || store().is_bare_log() ||
                      !io::list_directory(store().queue_root(QueueKind::batch)).empty();
}

SelectionSummary Source::read(const Visit& visit) {
  return Search(log_, selection_, scope_, damage_).for_each(visit);
}

SelectionSummary Source::follow(const Visit& visit, const std::function<bool()>& idle) {
  Search search(log_, selection_, scope_, damage_);
  return search.follow(log_, search.one_by_one(visit), idle);
}

std::int32_t Source::queue_count(std::string_view topic) {
  if (store().is_bare_log() || store().has_rocksdb_config()) return 0;
  if (!topics_) topics_.emplace(store());
  const TopicConfig* config = topics_->find(topic);
  return config == nullptr ? 0 : config->write_queues;
}

std::int64_t Source::count_waiting_retries() {
  if (selection_.unconsumed_by.empty() || selection_.pending) return 0;
  const Selection waiting{.topic = std::string(topic_name::kRetryPrefix) + selection_.unconsumed_by,
                          .pending = true,
                          .scan = selection_.scan};
  return Search(log_, waiting, QueueScope::of(store(), waiting), damage_).run({}).messages;
}

}  // namespace mqstore::replay
