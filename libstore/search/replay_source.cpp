#include "libstore/search/replay_source.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "formats/pop_checkpoint.hpp"
#include "formats/topic_names.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/config/topic_table.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/search/miss.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/search.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore {
namespace {

/// Not consumeEnable, which is how a group is stopped for a move, nor what names the source's
/// brokers.
constexpr std::array kCarriedGroupSettings{"consumeBroadcastEnable", "consumeFromMinEnable",
                                           "consumeMessageOrderly",  "consumeTimeoutMinute",
                                           "groupRetryPolicy",       "retryMaxTimes",
                                           "retryQueueNums"};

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

  std::int64_t read_waiting_retries(const Visit& visit) override {
    if (selection_.pending) return 0;
    std::int64_t count = 0;
    for (const std::string& name : backlog_groups(selection_)) {
      const Selection waiting{.topic = std::string(topic_name::kRetryPrefix) + name,
                              .pending = true,
                              .scan = selection_.scan};
      Search search(log_, waiting, QueueScope::of(store_, waiting), damage_);
      count += (visit ? search.for_each(visit) : search.run({})).messages;
    }
    return count;
  }

  SourceTopic topic(const std::string& name) override {
    if (store_.is_bare_log()) return {};
    const TopicTable& table = topics_ ? *topics_ : topics_.emplace(store_);
    const TopicConfig* config = table.find(name);
    if (config == nullptr) return {};
    const nlohmann::json& entry = table.file().document().at("topicConfigTable").at(name);
    SourceTopic found{config->write_queues, entry.contains("order") && entry["order"] == true};
    for_each_member(entry, "attributes", [&](const std::string& key, const nlohmann::json& value) {
      if (value.is_string() &&
          (key == "message.type" || key == "cleanup.policy" || key == "queue.type")) {
        found.attributes[key] = value.get<std::string>();
      }
    });
    return found;
  }

  SourceGroup group(const std::string& name) override {
    SourceGroup found{.topics = offsets().topics_of(name)};
    if (offsets().by_group().contains(name)) found.offsets = offsets().by_group().at(name);
    nlohmann::json settings = nlohmann::json::object();
    for_each_member(ConfigFile(store_, kGroupsFile).document(), "subscriptionGroupTable",
                    [&](const std::string& listed, const nlohmann::json& entry) {
                      for (const char* key : kCarriedGroupSettings) {
                        if (listed == name && entry.contains(key)) settings[key] = entry[key];
                      }
                    });
    found.settings = print_broker_json(settings);
    return found;
  }

  // A checkpoint waits as a timer, then in the revive topic. Newer brokers keep it in a database.
  std::set<std::string> groups_with_open_pops() override {
    std::set<std::string> groups;
    for_each_pop_in_flight(store_, [&](const PopCheckpoint& open) { groups.insert(open.group); });
    const auto note = [&](const Match& match) {
      if (const auto open = PopCheckpoint::decode(match.body())) groups.insert(open->group);
      return true;
    };
    for (const std::string& name : known_topics(store_)) {
      if (!is_revive_topic(name)) continue;
      Selection checkpoints{.topic = name, .tags = std::string(PopCheckpoint::kTag)};
      const QueueScope scope = QueueScope::of(store_, checkpoints);
      Search(log_, checkpoints, scope, damage_).for_each([&](const Match& match) {
        const auto last_read = offsets().find(kReviveGroup, {name, match.record().queue_id()});
        return (last_read && match.record().queue_offset() <= *last_read) || note(match);
      });
      checkpoints.pending = true;
      Search(log_, checkpoints, scope, damage_).for_each(note);
    }
    return groups;
  }

  [[nodiscard]] std::string check_topic(std::string_view topic) const override {
    const std::vector<std::string> known = known_topics(store_);
    const bool is_known = std::binary_search(known.begin(), known.end(), topic);
    return is_known ? "" : no_such_name("topic", topic, known);
  }

 private:
  const ConsumerOffsets& offsets() { return offsets_ ? *offsets_ : offsets_.emplace(store_); }

  Store store_;
  CommitLog log_{store_};
  Selection selection_;
  /// Read once, since a live broker moves the committed offsets.
  QueueScope scope_ = QueueScope::of(store_, selection_);
  DamageReport damage_{log_};
  std::optional<TopicTable> topics_;
  /// Read after `scope_`, so that on a live store no group is behind it.
  std::optional<ConsumerOffsets> offsets_;
};

}  // namespace

std::unique_ptr<ReplaySource> ReplaySource::open(const Path& store, const Selection& selection,
                                                 const StoreOptions& options) {
  return std::make_unique<StoreSource>(store, selection, options);
}

}  // namespace mqstore
