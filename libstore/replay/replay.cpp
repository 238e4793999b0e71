// A replay reads the selection twice. The Planner only counts and checks, so that whatever can be
// known to fail does so before anything is sent. The Replayer then sends.
//
// A stream is the messages for one target topic that had one queue id. Each stream goes to one
// queue, in order and in batches, and has its own position in the resume file.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/producer/bulk_sender.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/queue/queue_map.hpp"
#include "libstore/replay/message_rules.hpp"
#include "libstore/replay/resume_file.hpp"
#include "libstore/replay/target.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/search/replay_source.hpp"
#include "mqstore/writer.hpp"

namespace mqstore::replay {
namespace {

using producer::SendRequest;

/// With very many streams, their unfinished batches could otherwise take any amount of memory.
constexpr std::size_t kMaxGatheredBytes = 16 * kMiB;

/// What is needed to create a topic on the target.
struct TopicOrigin {
  std::string source_topic;
  std::int32_t highest_queue_id = 0;
};
using TopicOrigins = std::map<std::string, TopicOrigin>;

/// What the two passes share. Topics are named as on the target, with the namespace.
struct Job {
  ReplaySource& source;
  const Selection& selection;
  ReplayOptions options;
  ResumePoints resume_from;
  TopicOrigins topics;  ///< Those that the plan has messages for.
  LogOffset last_planned_record{-1};
  ReplayResult result;

  [[nodiscard]] ResumePoint resume_point(const QueueKey& stream) const {
    const auto found = resume_from.find(stream);
    return found == resume_from.end() ? ResumePoint{} : found->second;
  }

  /// Throws bad_input for a topic that no broker would take.
  [[nodiscard]] std::string target_topic(const Routing& routing) const {
    std::string name = producer::with_namespace(options.sending.producer.name_space, routing.topic);
    producer::check_sendable_topic(name);
    return name;
  }

  void skip(const RecordView& record, SkipReason reason) {
    ++result.skipped[reason];
    if (!options.on_skip) return;
    const auto find = [&](std::string_view name) {
      return find_property(record.properties(), name);
    };
    options.on_skip({reason, record.log_offset(), find(property::kUniqueKey),
                     find(property::kRealTopic), find("PGROUP")});
  }
};

class Planner {
 public:
  explicit Planner(Job& job) : job_(job), plan_(job.result.plan) {}

  void run() {
    const auto visit = [this](const Match& match) {
      add(match);
      return true;
    };
    job_.result.selected = job_.source.read(visit, nullptr);
    check_resume();
    check_topic_map();
    std::erase_if(plan_.topics, [](const auto& topic) { return topic.second == 0; });
    std::erase_if(job_.topics, [&](const auto& one) { return !plan_.topics.contains(one.first); });
    plan_.waiting_retries = job_.source.count_waiting_retries();
  }

 private:
  struct Stream {
    std::int64_t* topic_messages = nullptr;
    ResumePoint resume_from, seen;
  };

  void add(const Match& match) {
    job_.last_planned_record = match.record().log_offset();
    const Routing routing = route_record(match, job_.selection, job_.options);
    if (routing.skip) return job_.skip(match.record(), *routing.skip);
    if (routing.topic != routing.source_topic && !mapped_.contains(routing.source_topic)) {
      mapped_.emplace(routing.source_topic);
    }
    Stream& stream = stream_for(routing);
    if (stream.seen.messages < stream.resume_from.messages) {
      stream.seen.advance(match.record());
      ++plan_.already_sent;
      return;
    }
    ++*stream.topic_messages;
    ++plan_.messages;
    if (routing.is_retry) ++plan_.retries;
  }

  Stream& stream_for(const Routing& routing) {
    const QueueRef key(routing.topic, routing.queue_id);
    if (const auto found = streams_.find(key); found != streams_.end()) return found->second;
    const std::string name = job_.target_topic(routing);
    TopicOrigin& topic = job_.topics[name];
    topic = {std::string(routing.source_topic), std::max(topic.highest_queue_id, routing.queue_id)};
    return streams_[key.key()] = {&plan_.topics[name], job_.resume_point(key.key())};
  }

  void check_resume() const {
    for (const auto& [key, point] : job_.resume_from) {
      const auto stream = streams_.find(key);
      if (stream == streams_.end() || stream->second.seen != point) {
        refuse_resume(job_.options.resume_file, key);
      }
    }
  }

  /// After a typing mistake, messages would go to the topic that the mapping was meant to protect.
  void check_topic_map() const {
    for (const auto& [old_name, new_name] : job_.options.topic_map) {
      if (old_name == new_name || mapped_.contains(old_name)) continue;
      const std::string problem = job_.source.check_topic(old_name);
      if (!problem.empty()) fail(ErrorKind::bad_input, "--map-topic: {}", problem);
    }
  }

  Job& job_;
  ReplayPlan& plan_;
  std::set<std::string, std::less<>> mapped_;
  QueueMap<Stream> streams_;
};

class Replayer {
 public:
  explicit Replayer(Job& job)
      : job_(job), options_(job.options), limiter_(options_.sending.per_second, options_.speed) {}

  void run() {
    if (!options_.resume_file.empty()) resume_file_.emplace(options_.resume_file, job_.resume_from);
    prepare_topics(job_.topics);
    const auto visit = [this](const Match& match) {
      add(match);
      return !sender_.stopped();
    };
    const std::function<bool()> keep_waiting = [this] {
      send_all_gathered();
      return sender_.may_go_on();
    };
    job_.result.selected = job_.source.read(visit, options_.follow ? keep_waiting : nullptr);
    send_all_gathered();
    job_.result.totals = sender_.close();
    if (resume_file_) resume_file_->close();
    job_.result.stopped = sender_.stopped();
  }

 private:
  /// What is needed of a request once the broker has stored it.
  struct Contents {
    LogOffset first_record;
    ResumePoint through;
    /// Log offset and UNIQ_KEY of each message, if acknowledgements are wanted.
    std::vector<std::pair<LogOffset, std::string>> messages;
  };

  struct Stream {
    QueueKey key;
    ResumePoint resume_from, seen;
    SendRequest empty_request;  ///< Addressed to the stream's queue.
    SendRequest gathered;       ///< It has no topic while nothing is gathered.
    Contents contents;
  };

  SendOptions stopping_on_save_failure() {
    SendOptions sending = options_.sending;
    sending.stop_asked = [this, &asked = options_.sending.stop_asked] {
      return (asked && asked()) || (resume_file_ && resume_file_->has_failed());
    };
    return sending;
  }

  void prepare_topics(const TopicOrigins& topics) {
    std::vector<std::string> missing;
    for (const auto& topic : topics) {
      if (!target_.has_topic(topic.first)) missing.push_back(topic.first);
    }
    if (!missing.empty() && !options_.create_topics) {
      fail(ErrorKind::send_failed,
           "the target lacks these topics: {}. Create them, or use --create-topics or --map-topic",
           fmt::join(missing, ", "));
    }
    for (const std::string& topic : missing) {
      const TopicOrigin& origin = topics.at(topic);
      const std::int32_t listed = job_.source.queue_count(origin.source_topic);
      const std::int32_t seen =
          std::min(origin.highest_queue_id, WriterOptions::kMaxQueues - 1) + 1;
      target_.create_topic(topic,
                           std::max(seen, listed > 0 ? listed : producer::kAutoCreatedQueues),
                           options_.cluster);
      job_.result.created_topics.push_back(topic);
    }
  }

  void add(const Match& match) {
    const RecordView& record = match.record();
    const Routing routing = route_record(match, job_.selection, options_);
    if (routing.skip) {
      if (record.log_offset() > job_.last_planned_record) job_.skip(record, *routing.skip);
      return;
    }
    Stream& stream = stream_for({routing.topic, routing.queue_id});
    stream.seen.advance(record);
    if (stream.seen.messages > stream.resume_from.messages) {
      if (stream.empty_request.topic.empty()) choose_queue(stream, routing);
      if (const auto turn = limiter_.next_turn(record.store_timestamp())) {
        send_all_gathered();
        producer::RateLimiter::sleep_until(*turn, [this] { return !sender_.may_go_on(); });
      }
      gather(stream, record, match.pending() ? match.pending()->due : std::nullopt);
    } else if (stream.seen.messages == stream.resume_from.messages &&
               stream.seen != stream.resume_from) {
      refuse_resume(options_.resume_file, stream.key);  // A live store has changed meanwhile.
    }
    if (gathered_bytes_ > kMaxGatheredBytes) send_all_gathered();
  }

  Stream& stream_for(QueueRef key) {
    if (const auto found = streams_.find(key); found != streams_.end()) return found->second;
    return streams_[key.key()] = {key.key(), job_.resume_point(key.key())};
  }

  void choose_queue(Stream& stream, const Routing& routing) {
    const std::string topic = job_.target_topic(routing);
    if (!job_.topics.contains(topic)) {  // It has appeared in a live store.
      prepare_topics({{topic, {std::string(routing.source_topic), routing.queue_id}}});
    }
    const RouteQueue queue = target_.queue_for(topic, routing.queue_id);
    stream.empty_request = {.topic = topic, .to = {queue.broker}, .queue_id = queue.id};
  }

  /// Adds the message to the stream's request, sending that first if the two cannot go together.
  void gather(Stream& stream, const RecordView& record, std::optional<Timestamp> due) {
    const SendRequest& empty = stream.empty_request;
    bool fits_batch = clean_properties(record.properties(), properties_);
    if (due && *due > runtime::now()) {
      const auto delay = target_.delay_until(*due, empty.topic, empty.to.broker);
      if (!delay) return job_.skip(record, SkipReason::too_far_off);
      append_property(properties_, delay->name, delay->value);
      fits_batch = false;
    }
    const BatchMember message{record.flag(), record.body(), properties_};
    const std::int32_t flags = clean_sys_flag(record.sys_flag());
    const AutoBatchOptions& limits = options_.sending.producer.auto_batch;
    fits_batch = fits_batch && empty.stored_bytes_with(message) <= limits.max_bytes;

    SendRequest& request = stream.gathered;
    if (!fits_batch || request.sys_flag != flags ||
        request.stored_bytes_with(message) > limits.max_bytes ||
        (options_.keep_born_time && request.born_timestamp != record.born_timestamp())) {
      send_gathered(stream);
    }
    if (request.topic.empty()) {
      request = fits_batch ? empty.start_batch() : empty;
      request.sys_flag = flags;
      request.born_timestamp = record.born_timestamp();
      stream.contents.first_record = record.log_offset();
    }
    const std::size_t bytes_before = request.body.size();
    if (fits_batch) {
      request.add_member(message);
    } else {
      request.flag = message.flag;
      request.properties = message.properties;
      request.body = message.body;
    }
    gathered_bytes_ += request.body.size() - bytes_before;
    stream.contents.through = stream.seen;
    if (options_.sending.on_acknowledged) {
      stream.contents.messages.emplace_back(record.log_offset(),
                                            find_property(properties_, property::kUniqueKey));
    }
    if (!fits_batch || request.batch_members >= limits.max_messages) send_gathered(stream);
  }

  void send_all_gathered() {
    if (gathered_bytes_ == 0) return;
    for (auto& entry : streams_) send_gathered(entry.second);
  }

  void send_gathered(Stream& stream) {
    if (stream.gathered.topic.empty()) return;
    gathered_bytes_ -= stream.gathered.body.size();
    std::string origin = fmt::format("from log offset {}", stream.contents.first_record.value);
    sender_.submit(std::exchange(stream.gathered, {}), std::move(origin),
                   [this, &stream, contents = std::exchange(stream.contents, {})](
                       SendResult result) { on_stored(stream, contents, std::move(result)); });
  }

  void on_stored(const Stream& stream, const Contents& contents, SendResult batch) {
    if (resume_file_) resume_file_->record(stream.key, contents.through);
    auto results = producer::split_result(std::move(batch), contents.messages.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto& [source, unique_key] = contents.messages[i];
      results[i].msg_id = unique_key;
      options_.sending.on_acknowledged({stream.empty_request.topic, results[i], source});
    }
  }

  Job& job_;
  const ReplayOptions& options_;
  producer::RateLimiter limiter_;
  QueueMap<Stream> streams_;
  std::string properties_;
  std::size_t gathered_bytes_ = 0;
  std::optional<ResumeFile> resume_file_;
  /// After all that its completions use, since its destructor waits for them.
  producer::BulkSender sender_{stopping_on_save_failure()};
  Target target_{sender_.session()};
};

}  // namespace
}  // namespace mqstore::replay

namespace mqstore {

ReplayResult replay_messages(const std::filesystem::path& store, const Selection& selection,
                             const ReplayOptions& options, const StoreOptions& store_options) {
  ProducerOptions producer = options.sending.producer;
  producer.auto_batch.enabled = false;  // The Replayer makes its own batches.
  // A bad option should be refused now, not after a first pass over a large store.
  if (!options.dry_run) producer = producer::completed(producer);

  const auto source = ReplaySource::open(store, selection, store_options);
  replay::Job job{*source, selection, options};
  job.options.sending.producer = producer;
  if (!options.resume_file.empty()) {
    if (io::relative_within(io::resolved(options.resume_file), io::resolved(store))) {
      fail(ErrorKind::bad_input,
           "the resume file {} must lie outside the store, which is only read",
           options.resume_file.native());
    }
    job.resume_from = replay::load_resume_points(options.resume_file);
  }
  replay::Planner(job).run();
  if (options.on_plan) options.on_plan(job.result.plan);
  if (!options.dry_run) replay::Replayer(job).run();
  return job.result;
}

}  // namespace mqstore
