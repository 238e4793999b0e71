#include "libstore/replay/replay.hpp"

#include <fmt/format.h>

#include <atomic>

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "libstore/producer/names.hpp"
#include "libstore/producer/pacer.hpp"
#include "libstore/queue/queue_map.hpp"
#include "libstore/replay/cleaning.hpp"
#include "libstore/replay/target.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::replay {
namespace {

using producer::Parcel;

/// With very many streams, their unfinished batches could otherwise take any amount of memory.
constexpr std::size_t kMaxGatheredBytes = 16 * kMiB;

/// A message of a parcel, remembered for its acknowledgement.
struct Origin {
  LogOffset log_offset;
  std::string unique_key;
};

/// What a parcel holds, for when its result comes.
struct Cargo {
  LogOffset from;
  Mark through;
  std::int64_t messages = 0;
  std::vector<Origin> origins;  ///< Only if acknowledgements are wanted.
};

struct Stream {
  QueueKey key;
  Parcel blank;  ///< Addressed to the stream's queue.
  Mark resume_from, seen;
  Parcel gathered;
  Cargo cargo;
};

/// Gathers each stream's messages into batches. The session keeps a queue's requests in order.
class Replayer {
 public:
  Replayer(Source& source, const Options& options, const Plan& plan)
      : source_(source),
        options_(options),
        plan_(plan),
        pacer_(options.per_second, options.speed),
        outcome_{.skipped = plan.skipped},
        session_(options.producer),
        target_(session_) {}

  Outcome run() {
    if (!options_.resume_file.empty()) progress_.emplace(options_.resume_file, plan_.resume_from);
    prepare_topics(plan_.topics);
    const Source::Visit visit = [this](const Match& match) {
      add(match);
      return !stopped_;
    };
    const auto idle = [this] {
      send_all_gathered();
      return may_go_on();
    };
    outcome_.selected = options_.follow ? source_.follow(visit, idle) : source_.read(visit);
    send_all_gathered();
    session_.close();
    if (progress_) progress_->close();
    outcome_.stopped = stopped_;
    return outcome_;
  }

 private:
  void prepare_topics(const decltype(Plan::topics)& topics) {
    std::vector<std::string> missing;
    for (const auto& topic : topics) {
      if (!target_.has_topic(topic.first)) missing.push_back(topic.first);
    }
    if (!missing.empty() && !options_.create_topics) {
      fail(ErrorKind::send_failed,
           "the target lacks these topics: {}. Create them, or use "
           "--create-topics or --map-topic",
           fmt::join(missing, ", "));
    }
    for (const std::string& topic : missing) {
      const TopicPlan& wanted = topics.at(topic);
      const std::int32_t listed = source_.queue_count(wanted.source_topic);
      const std::int32_t seen = std::min(wanted.highest_queue_id, TopicTable::kMaxQueues - 1) + 1;
      target_.create_topic(topic,
                           std::max(seen, listed > 0 ? listed : producer::kAutoCreatedQueues),
                           options_.cluster);
      outcome_.created_topics.push_back(topic);
    }
  }

  void add(const Match& match) {
    const RecordView& record = match.record();
    const Sorted sorted = sort(match, source_.selection(), options_.topic_map);
    if (sorted.skip) {
      if (record.log_offset() > plan_.last_record) skip(record, *sorted.skip);
      return;
    }
    Stream& stream = stream_for({sorted.topic, sorted.queue_id});
    stream.seen.advance(record);
    if (stream.seen.messages > stream.resume_from.messages) {
      if (stream.blank.topic.empty()) address(stream, sorted);
      wait_for_turn(record);
      add_message(stream, record, match.pending() ? match.pending()->due : std::nullopt);
    } else if (stream.seen.messages == stream.resume_from.messages &&
               stream.seen != stream.resume_from) {
      refuse_resume(options_.resume_file, stream.key);  // A live store has changed meanwhile.
    }
    if (gathered_bytes_ > kMaxGatheredBytes) send_all_gathered();
  }

  void skip(const RecordView& record, Skip reason) {
    ++outcome_.skipped[reason];
    options_.on_skip(record, reason);
  }

  Stream& stream_for(QueueRef key) {
    if (const auto found = streams_.find(key); found != streams_.end()) return found->second;
    const auto mark = plan_.resume_from.find(key.key());
    return streams_[key.key()] = {
               .key = key.key(),
               .resume_from = mark == plan_.resume_from.end() ? Mark{} : mark->second};
  }

  void address(Stream& stream, const Sorted& sorted) {
    const std::string topic = producer::with_namespace(options_.producer.name_space, sorted.topic);
    if (!plan_.topics.contains(topic)) {  // It has appeared in a live store.
      producer::check_sendable_topic(topic);
      prepare_topics({{topic, {0, std::string(sorted.source_topic), sorted.queue_id}}});
    }
    const RouteQueue queue = target_.queue_for(topic, sorted.queue_id);
    stream.blank = {.topic = topic, .to = {queue.broker}, .queue_id = queue.id};
  }

  void wait_for_turn(const RecordView& record) {
    const auto turn = pacer_.next_turn(record.store_timestamp());
    if (!turn) return;
    send_all_gathered();
    producer::Pacer::sleep_until(*turn, [this] { return may_go_on(); });
  }

  void add_message(Stream& stream, const RecordView& record, std::optional<Timestamp> due) {
    bool fits_batch = clean_properties(record.properties(), properties_);
    if (due && *due > runtime::now()) {
      const auto delay = target_.delay_until(*due, stream.blank.topic, stream.blank.to.broker);
      if (!delay) return skip(record, Skip::too_far_off);
      append_property(properties_, delay->name, delay->value);
      fits_batch = false;
    }
    const BatchMember message{record.flag(), record.body(), properties_};
    const std::int32_t flags = clean_sys_flag(record.sys_flag());
    const AutoBatchOptions& limits = options_.producer.auto_batch;
    fits_batch = fits_batch && stream.blank.stored_bytes_with(message) <= limits.max_bytes;

    Parcel& parcel = stream.gathered;
    if (!fits_batch || parcel.sys_flag != flags ||
        parcel.stored_bytes_with(message) > limits.max_bytes ||
        (options_.keep_born_time && parcel.born_timestamp != record.born_timestamp())) {
      send_gathered(stream);
    }
    if (parcel.topic.empty()) {
      parcel = fits_batch ? stream.blank.start_batch() : stream.blank;
      parcel.sys_flag = flags;
      parcel.born_timestamp = record.born_timestamp();
      stream.cargo.from = record.log_offset();
    }
    put(stream, record, message, fits_batch);
    if (!fits_batch || parcel.batch_members >= limits.max_messages) send_gathered(stream);
  }

  void put(Stream& stream, const RecordView& record, const BatchMember& message, bool as_member) {
    Parcel& parcel = stream.gathered;
    const std::size_t bytes_before = parcel.body.size();
    if (as_member) {
      parcel.add_member(message);
    } else {
      parcel.flag = message.flag;
      parcel.properties = message.properties;
      parcel.body = message.body;
    }
    gathered_bytes_ += parcel.body.size() - bytes_before;
    stream.cargo.through = stream.seen;
    if (!options_.on_acknowledged) return;
    stream.cargo.origins.push_back(
        {record.log_offset(),
         std::string(find_property(message.properties, property::kUniqueKey))});
  }

  void send_all_gathered() {
    if (gathered_bytes_ == 0) return;
    for (auto& entry : streams_) send_gathered(entry.second);
  }

  void send_gathered(Stream& stream) {
    if (stream.gathered.topic.empty()) return;
    Parcel parcel = std::exchange(stream.gathered, {});
    Cargo cargo = std::exchange(stream.cargo, {});
    gathered_bytes_ -= parcel.body.size();
    options_.before_request();
    if (!may_go_on()) return;
    cargo.messages = static_cast<std::int64_t>(parcel.messages());
    session_.submit(std::move(parcel),
                    [this, &stream, cargo = std::move(cargo)](SendResult result) {
                      settle(stream, cargo, std::move(result));
                    });
  }

  /// On the network's thread, before the queue's next request can start.
  void settle(const Stream& stream, const Cargo& cargo, SendResult result) {
    if (result.status == SendStatus::failed) {
      // Nothing more may be sent, or it would pass these messages and hide the gap they leave.
      const bool only_dropped = stop() && result.tries == 0;
      result.error = fmt::format("from log offset {}: {}", cargo.from.value, result.error);
      if (!only_dropped) outcome_.tally.add(result, cargo.messages);
      return;
    }
    outcome_.tally.add(result, cargo.messages);
    if (progress_) progress_->record(stream.key, cargo.through);
    if (!cargo.origins.empty()) acknowledge(stream, cargo.origins, std::move(result));
    may_go_on();
  }

  void acknowledge(const Stream& stream, const std::vector<Origin>& origins, SendResult batch) {
    std::vector<SendResult> results = producer::split_result(std::move(batch), origins.size());
    for (std::size_t i = 0; i < origins.size(); ++i) {
      results[i].msg_id = origins[i].unique_key;
      options_.on_acknowledged({stream.blank.topic, origins[i].log_offset, results[i]});
    }
  }

  bool may_go_on() {
    if (options_.stop_asked() || (progress_ && progress_->has_failed())) stop();
    return !stopped_;
  }

  /// Returns whether it had stopped before.
  bool stop() {
    const bool had_stopped = stopped_.exchange(true);
    session_.halt();
    return had_stopped;
  }

  Source& source_;
  const Options& options_;
  const Plan& plan_;
  producer::Pacer pacer_;
  QueueMap<Stream> streams_;
  std::string properties_;
  std::size_t gathered_bytes_ = 0;
  std::atomic<bool> stopped_ = false;
  Outcome outcome_;  ///< Its tally belongs to the network's thread until the session is closed.
  std::optional<ProgressFile> progress_;
  producer::Session session_;  ///< After all that its completions use, as it waits for them.
  Target target_;
};

}  // namespace

Outcome run(Source& source, const Options& options, const Plan& plan) {
  return Replayer(source, options, plan).run();
}

}  // namespace mqstore::replay
