#include <algorithm>
#include <set>

#include "formats/failure.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/producer/names.hpp"
#include "libstore/queue/queue_map.hpp"
#include "libstore/replay/replay.hpp"
#include "libstore/search/nearest_names.hpp"

namespace mqstore::replay {
namespace {

class Planner {
 public:
  Planner(Source& source, const Options& options) : source_(source), options_(options) {}

  Plan run() {
    if (!options_.resume_file.empty()) load_resume_file();
    plan_.selected = source_.read([this](const Match& match) {
      add(match);
      return true;
    });
    check_resume();
    check_topic_map();
    std::erase_if(plan_.topics, [](const auto& topic) { return topic.second.messages == 0; });
    return std::move(plan_);
  }

 private:
  struct Stream {
    TopicPlan* topic = nullptr;
    Mark resume_from, seen;
  };

  void add(const Match& match) {
    plan_.last_record = match.record().log_offset();
    const Sorted sorted = sort(match, source_.selection(), options_.topic_map);
    if (sorted.skip) {
      ++plan_.skipped[*sorted.skip];
      return options_.on_skip(match.record(), *sorted.skip);
    }
    if (sorted.topic != sorted.source_topic && !mapped_.contains(sorted.source_topic)) {
      mapped_.emplace(sorted.source_topic);
    }
    Stream& stream = stream_for(sorted);
    if (stream.seen.messages < stream.resume_from.messages) {
      stream.seen.advance(match.record());
      ++plan_.already_sent;
      return;
    }
    ++stream.topic->messages;
    ++plan_.messages;
    if (sorted.is_retry) ++plan_.retries;
  }

  void load_resume_file() {
    if (io::relative_within(io::resolved(options_.resume_file),
                            io::resolved(source_.store().root()))) {
      fail(ErrorKind::bad_input,
           "the resume file {} must lie outside the store, which is only read",
           options_.resume_file.native());
    }
    plan_.resume_from = load_marks(options_.resume_file);
  }

  void check_resume() const {
    for (const auto& [key, mark] : plan_.resume_from) {
      const auto stream = streams_.find(key);
      if (stream == streams_.end() || stream->second.seen != mark) {
        refuse_resume(options_.resume_file, key);
      }
    }
  }

  /// After a typing mistake, messages would go to the very topic that was to be spared.
  void check_topic_map() const {
    for (const auto& [old_name, new_name] : options_.topic_map) {
      if (old_name == new_name || mapped_.contains(old_name)) continue;
      const std::vector<std::string> known = known_topics(source_.store());
      if (std::find(known.begin(), known.end(), old_name) != known.end()) continue;
      fail(ErrorKind::bad_input, "--map-topic: {}", no_such_name("topic", old_name, known));
    }
  }

  Stream& stream_for(const Sorted& sorted) {
    const QueueRef key(sorted.topic, sorted.queue_id);
    if (const auto found = streams_.find(key); found != streams_.end()) return found->second;

    const std::string name = producer::with_namespace(options_.producer.name_space, sorted.topic);
    producer::check_sendable_topic(name);
    TopicPlan& topic = plan_.topics[name];
    topic.source_topic = sorted.source_topic;
    topic.highest_queue_id = std::max(topic.highest_queue_id, sorted.queue_id);
    const auto mark = plan_.resume_from.find(key.key());
    return streams_[key.key()] = {&topic, mark == plan_.resume_from.end() ? Mark{} : mark->second};
  }

  Source& source_;
  const Options& options_;
  std::set<std::string, std::less<>> mapped_;
  Plan plan_;
  QueueMap<Stream> streams_;
};

}  // namespace

Plan make_plan(Source& source, const Options& options) { return Planner(source, options).run(); }

}  // namespace mqstore::replay
