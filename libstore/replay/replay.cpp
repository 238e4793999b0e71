// A replay reads the selection twice. The Planner only counts and checks, so that whatever can be
// known to fail does so before anything is sent. The Replayer then sends.
//
// A stream is the messages for one target topic that had one queue id. Each stream goes to one
// queue, in order and in batches, and has its own position in the resume file.
//
// To carry offsets, the first pass also feeds CarriedGroups, and an OffsetCarrier acts before and
// after the second.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/producer/bulk_sender.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/queue/queue_map.hpp"
#include "libstore/replay/carried_groups.hpp"
#include "libstore/replay/message_rules.hpp"
#include "libstore/replay/offset_carrier.hpp"
#include "libstore/replay/outgoing_message.hpp"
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
  std::optional<CarriedGroups> carried;

  /// One pass over what is selected. False from `visit` stops it.
  template <typename Visit>
  void read(const Visit& visit, const std::function<bool()>& keep_waiting) {
    const auto route = [&](const Match& match) {
      Routing routing = route_record(match, selection, options);
      return (carried && !carried->reroute(match, routing)) || visit(match, routing);
    };
    result.selected = source.read(route, keep_waiting);
    if (carried) source.read_waiting_retries(route);
  }

  [[nodiscard]] StreamProgress progress_of(const QueueKey& stream) const {
    const auto found = resume_from.find(stream);
    return found == resume_from.end() ? StreamProgress{} : found->second;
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
    const auto visit = [this](const Match& match, const Routing& routing) {
      add(match, routing);
      return true;
    };
    job_.read(visit, nullptr);
    check_resume();
    check_topic_map();
    std::erase_if(plan_.topics, [](const auto& topic) { return topic.second == 0; });
    std::erase_if(job_.topics, [&](const auto& one) { return !plan_.topics.contains(one.first); });
    if (job_.carried) {
      plan_.backlogs = job_.carried->backlogs();
    } else {
      plan_.waiting_retries = job_.source.read_waiting_retries(nullptr);
    }
  }

 private:
  struct Stream {
    std::int64_t* topic_messages = nullptr;
    StreamProgress earlier;
    ResumePoint seen;
  };

  void add(const Match& match, const Routing& routing) {
    job_.last_planned_record = std::max(job_.last_planned_record, match.record().log_offset());
    if (routing.skip) return job_.skip(match.record(), *routing.skip);
    if (routing.topic != routing.source_topic && !mapped_.contains(routing.source_topic)) {
      mapped_.emplace(routing.source_topic);
    }
    Stream& stream = stream_for(routing);
    if (job_.carried) job_.carried->add(match, routing);
    if (stream.seen.messages < stream.earlier.through.messages) {
      stream.seen.advance(match.record());
      if (!stream.earlier.not_sent.contains(stream.seen.messages)) {
        ++plan_.already_sent;
        return;
      }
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
    return streams_[key.key()] = {&plan_.topics[name], job_.progress_of(key.key())};
  }

  void check_resume() const {
    for (const auto& [key, progress] : job_.resume_from) {
      const auto stream = streams_.find(key);
      if (stream == streams_.end() || stream->second.seen != progress.through) {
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
    open_resume_file();
    prepare_topics(job_.topics);
    if (job_.carried) prepare_groups(*job_.carried);
    const auto visit = [this](const Match& match, const Routing& routing) {
      add(match, routing);
      return !sender_.stopped();
    };
    const std::function<bool()> keep_waiting = [this] {
      send_all_gathered();
      return sender_.may_go_on();
    };
    job_.read(visit, options_.follow ? keep_waiting : nullptr);
    send_all_gathered();
    job_.result.totals = sender_.flush();
    job_.result.stopped = sender_.stopped();
    // A request that failed for any other cause than one plain refusal may have been stored.
    const SendTotals& totals = job_.result.totals;
    if (carrier_ && (totals.failed == 0 || totals.retried + totals.unknown == 0)) {
      for (const auto& place : carrier_->places()) {
        save(place.first, [&](StreamProgress& saved) { saved.place = place.second; });
      }
    }
    // First, since a group that has been set must never be sent a message again.
    if (resume_file_) resume_file_->close();
    if (carrier_) set_groups(*carrier_);
    std::ignore = sender_.close();
  }

 private:
  /// What is needed of a request once the broker has stored it.
  struct Contents {
    LogOffset first_record;
    ResumePoint through;
    std::int64_t count = 0;
    std::vector<std::int64_t> sent_late;  ///< The numbers of those that an earlier run left out.
    /// Log offset and UNIQ_KEY of each message, if acknowledgements are wanted.
    std::vector<std::pair<LogOffset, std::string>> messages;
  };

  struct Stream {
    QueueKey key;
    StreamProgress earlier;
    ResumePoint seen;
    SendRequest empty_request;  ///< Addressed to the stream's queue.
    SendRequest gathered;       ///< It has no topic while nothing is gathered.
    Contents contents;
    QueueRules rules;
    std::set<std::int64_t> group_starts;  ///< A request must end after these numbers of messages.
  };

  void open_resume_file() {
    if (!options_.resume_file.empty()) resume_file_.emplace(options_.resume_file, job_.resume_from);
  }

  void save(const QueueKey& stream, const std::function<void(StreamProgress&)>& change) {
    if (resume_file_) resume_file_->update(stream, change);
  }

  SendOptions stopping_on_save_failure() {
    SendOptions sending = options_.sending;
    sending.stop_asked = [this, &asked = options_.sending.stop_asked] {
      return (asked && asked()) || (resume_file_ && resume_file_->has_failed());
    };
    return sending;
  }

  void prepare_topics(const TopicOrigins& topics) {
    std::vector<std::string> missing, lacking;
    for (const auto& topic : topics) {
      if (target_.has_topic(topic.first)) continue;
      missing.push_back(topic.first);
      if (!options_.create_topics && !is_carried_retry_topic(topic.first)) {
        lacking.push_back(topic.first);
      }
    }
    if (!lacking.empty()) {
      fail(ErrorKind::send_failed,
           "the target lacks these topics: {}. Create them, or use --create-topics or --map-topic",
           fmt::join(lacking, ", "));
    }
    for (const std::string& topic : missing) {
      const TopicOrigin& origin = topics.at(topic);
      SourceTopic like = job_.source.topic(origin.source_topic);
      const std::int32_t seen =
          std::min(origin.highest_queue_id, WriterOptions::kMaxQueues - 1) + 1;
      like.queues = std::max(seen, like.queues > 0 ? like.queues : producer::kAutoCreatedQueues);
      target_.create_topic(topic, is_carried_retry_topic(topic) ? SourceTopic{.queues = 1} : like,
                           options_.cluster);
      job_.result.created_topics.push_back(topic);
    }
  }

  /// It is part of its group, and is created with it.
  [[nodiscard]] bool is_carried_retry_topic(std::string_view topic) const {
    return job_.carried && topic.starts_with(topic_name::kRetryPrefix);
  }

  void prepare_groups(const CarriedGroups& groups) {
    if (options_.create_topics) {
      // A group needs its place also in a topic where it has no backlog.
      TopicOrigins idle;
      for (const auto& [topic, source_topic] : groups.source_topics()) {
        if (!job_.topics.contains(topic) && job_.source.topic(source_topic).queues > 0) {
          idle[topic] = {source_topic};
        }
      }
      prepare_topics(idle);
    }
    OffsetCarrier& carrier = carrier_.emplace(groups, target_);
    carrier.prepare(job_.resume_from);
    job_.result.created_groups = carrier.created_groups();
    // After a kill, only the file can tell our messages from those that the queues had before.
    for (const auto& [stream, place] : carrier.places()) {
      job_.resume_from[stream].place.emplace(place).may_have_copies = true;
    }
    open_resume_file();
  }

  void set_groups(OffsetCarrier& carrier) {
    std::string& error = job_.result.totals.error;
    if (job_.result.stopped) {
      error += error.empty() ? "interrupted; the consumer offsets are not set"
                             : "\n"
                               "the consumer offsets are not set";
      return;
    }
    try {
      job_.result.offsets = carrier.finish();
    } catch (const Error& failure) {
      error = failure.what();
    }
  }

  void add(const Match& match, const Routing& routing) {
    const RecordView& record = match.record();
    const bool is_planned = record.log_offset() <= job_.last_planned_record;
    if (job_.carried && !is_planned) return;
    if (routing.skip) {
      if (!is_planned) job_.skip(record, *routing.skip);
      return;
    }
    Stream& stream = stream_for({routing.topic, routing.queue_id});
    stream.seen.advance(record);
    const ResumePoint& sent = stream.earlier.through;
    if (stream.seen.messages == sent.messages && stream.seen != sent) {
      refuse_resume(options_.resume_file, stream.key);  // A live store has changed meanwhile.
    }
    if (stream.seen.messages > sent.messages ||
        stream.earlier.not_sent.contains(stream.seen.messages)) {
      if (stream.empty_request.topic.empty()) choose_queue(stream, routing);
      if (const auto turn = limiter_.next_turn(record.store_timestamp())) {
        send_all_gathered();
        producer::RateLimiter::sleep_until(*turn, [this] { return !sender_.may_go_on(); });
      }
      gather(stream, match, routing);
    }
    if (gathered_bytes_ > kMaxGatheredBytes) send_all_gathered();
  }

  Stream& stream_for(QueueRef key) {
    if (const auto found = streams_.find(key); found != streams_.end()) return found->second;
    return streams_[key.key()] = {key.key(), job_.progress_of(key.key())};
  }

  void choose_queue(Stream& stream, const Routing& routing) {
    const std::string topic = job_.target_topic(routing), source_topic(routing.source_topic);
    if (!job_.topics.contains(topic)) {  // It has appeared in a live store.
      prepare_topics({{topic, {source_topic, routing.queue_id}}});
    }
    const RouteQueue queue = target_.queue_for(topic, routing.queue_id);
    stream.empty_request = {.topic = topic, .to = {queue.broker}, .queue_id = queue.id};
    stream.rules = QueueRules::of(job_.source.topic(source_topic), target_, topic, queue.broker);
    if (carrier_) stream.group_starts = carrier_->group_starts_of(stream.key);
  }

  /// Adds the message to the stream's request, sending that first if the two cannot go together.
  void gather(Stream& stream, const Match& match, const Routing& routing) {
    const RecordView& record = match.record();
    const std::int64_t number = stream.seen.messages;
    const ProducerOptions& producer = options_.sending.producer;
    if (!outgoing_.make(match, routing, stream.rules, target_, producer.name_space)) {
      save(stream.key, [number](StreamProgress& saved) { saved.not_sent.insert(number); });
      return job_.skip(record, SkipReason::too_far_off);
    }
    const BatchMember message{record.flag(), outgoing_.body, outgoing_.properties};
    const SendRequest& empty = stream.empty_request;
    const AutoBatchOptions& limits = producer.auto_batch;
    const bool in_batch =
        outgoing_.is_packed ||
        (outgoing_.fits_batch && empty.stored_bytes_with(message) <= limits.max_bytes);

    SendRequest& request = stream.gathered;
    if (!in_batch || request.sys_flag != outgoing_.sys_flag ||
        request.shared_properties != outgoing_.shared_properties ||
        request.stored_bytes_with(message) > limits.max_bytes ||
        (options_.keep_born_time && request.born_timestamp != record.born_timestamp())) {
      send_gathered(stream);
    }
    const std::size_t bytes_before = request.body.size();
    if (request.topic.empty()) {
      request = in_batch ? outgoing_.start_batch(empty) : outgoing_.alone(empty, record);
      request.born_timestamp = record.born_timestamp();
      stream.contents.first_record = record.log_offset();
    }
    if (in_batch) request.add_member(message);
    gathered_bytes_ += request.body.size() - bytes_before;
    stream.contents.through = stream.seen;
    ++stream.contents.count;
    if (stream.earlier.not_sent.contains(number)) stream.contents.sent_late.push_back(number);
    if (options_.sending.on_acknowledged) {
      stream.contents.messages.emplace_back(
          record.log_offset(), find_property(message.properties, property::kUniqueKey));
    }
    if (!in_batch || !outgoing_.fits_batch || request.batch_members >= limits.max_messages ||
        stream.group_starts.contains(number)) {
      send_gathered(stream);
    }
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
    std::optional<TargetPlace> place;
    if (carrier_ && !stream.group_starts.empty()) {
      place = carrier_->note_stored(stream.key, contents.through.messages, contents.count, batch);
      place->may_have_copies = true;  // Until the run has ended in good order.
    }
    save(stream.key, [&](StreamProgress& saved) {
      if (contents.through.messages > saved.through.messages) saved.through = contents.through;
      for (const std::int64_t number : contents.sent_late) saved.not_sent.erase(number);
      if (place) saved.place = place;
    });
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
  OutgoingMessage outgoing_;
  std::size_t gathered_bytes_ = 0;
  std::optional<ResumeFile> resume_file_;
  std::optional<OffsetCarrier> carrier_;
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

  const Selection to_read =
      options.carry_offsets ? replay::CarriedGroups::whole_backlogs(selection, options) : selection;
  const auto source = ReplaySource::open(store, to_read, store_options);
  replay::Job job{*source, to_read, options};
  job.options.sending.producer = producer;
  if (options.carry_offsets) job.carried.emplace(*source, selection, job.options);
  if (!options.resume_file.empty()) {
    if (io::relative_within(io::resolved(options.resume_file), io::resolved(store))) {
      fail(ErrorKind::bad_input, "the resume file {} must be outside the store, which is only read",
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
