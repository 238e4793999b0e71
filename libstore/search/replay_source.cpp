#include "libstore/search/replay_source.hpp"

#include <algorithm>

#include "formats/topic_names.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/search/miss.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/search.hpp"

namespace mqstore {
namespace {

class StoreSource final : public ReplaySource {
 public:
  StoreSource(const Path& path, Selection selection, const StoreOptions& options)
      : store_(path, options, Store::Access::read_log), selection_(std::move(selection)) {
    // Splitting rules out the key index, so a look-up splits only if the store may have batches.
    selection_.unpack =
        (selection_.key.empty() && selection_.id.empty()) || store_.is_bare_log() ||
        !io::list_directory(store_.queue_root(QueueKind::batch), store_.read_errors()).empty();
  }

  SelectionReport read(const Visit& visit, const std::function<bool()>& keep_waiting) override {
    Search search(log_, selection_, scope_, damage_);
    const Output output = search.one_by_one(visit);
    return explain(log_, selection_,
                   keep_waiting ? search.follow(log_, output, keep_waiting) : search.run(output));
  }

  std::int32_t queue_count(std::string_view topic) override {
    if (store_.is_bare_log()) return 0;
    if (!topics_) topics_.emplace(store_);
    const TopicConfig* config = topics_->find(topic);
    return config == nullptr ? 0 : config->write_queues;
  }

  std::int64_t count_waiting_retries() override {
    const std::string& group = selection_.unconsumed_by;
    if (group.empty() || selection_.pending) return 0;
    const Selection waiting{.topic = std::string(topic_name::kRetryPrefix) + group,
                            .pending = true,
                            .scan = selection_.scan};
    return Search(log_, waiting, QueueScope::of(store_, waiting), damage_).run({}).messages;
  }

  [[nodiscard]] std::string check_topic(std::string_view topic) const override {
    const std::vector<std::string> known = known_topics(store_);
    const bool is_known = std::binary_search(known.begin(), known.end(), topic);
    return is_known ? "" : no_such_name("topic", topic, known);
  }

 private:
  Store store_;
  CommitLog log_{store_};
  Selection selection_;
  /// Read once, since a live broker moves the committed offsets.
  QueueScope scope_ = QueueScope::of(store_, selection_);
  DamageReport damage_{log_};
  std::optional<TopicTable> topics_;
};

}  // namespace

std::unique_ptr<ReplaySource> ReplaySource::open(const Path& store, const Selection& selection,
                                                 const StoreOptions& options) {
  return std::make_unique<StoreSource>(store, selection, options);
}

}  // namespace mqstore
