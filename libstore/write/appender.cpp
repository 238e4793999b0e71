#include "libstore/write/appender.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/session/close_record.hpp"
#include "libstore/write/derived_ids.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kPrefetchAhead = 16;

RecordRules rules_for(const CommitLog& log, const WriterOptions& options, const StoreEnds& ends) {
  const Settings& settings = log.store().settings();
  // Without a conf, the store itself shows what its broker does.
  RecordReader records(log);
  const RecordView* first = records.at(log.start());
  const bool has_lmqs = std::any_of(ends.queues.begin(), ends.queues.end(),
                                    [](const auto& queue) { return is_lmq(queue.first.topic); });
  return {.max_body_bytes = settings.max_message_bytes,
          .segment_bytes = log.segment_bytes(),
          .compression = options.compression,
          .store_host = Host::parse(options.store_host),
          .by_key = options.queue_by_key,
          .property_crc = settings.write_property_crc || settings.require_property_crc ||
                          (first != nullptr && first->has_property_crc()),
          .lmq_enabled = settings.lmq_enabled || has_lmqs,
          .as_broker = options.as_broker ? std::optional(ParkingRules(log.store())) : std::nullopt,
          .fixed_time = log.store().options().fixed_time};
}

}  // namespace

Appender::Appender(const Path& store, const WriterOptions& options,
                   const StoreOptions& store_options)
    : options_(options), store_(store_for_appending(store, options, store_options)) {
  using Role = WriteSession::Role;
  if (store_.is_new()) {
    creation_.emplace(store_);
    io::make_directories(store_.root());
  }
  session_ = std::make_unique<WriteSession>(store_, std::initializer_list<Role>{Role::log});
  if (options.dispatch) session_->take(Role::dispatch);
  if (!create_or_check_shape(store_, options)) creation_.reset();
  CaughtUp opened = recover(store_, *session_, options.dispatch);
  ends_ = std::move(opened.ends);
  first_undispatched_ = opened.undispatched;
  if (store_.is_reproducible() && store_.now() < ends_.last_store_time) {
    store_.warn(
        "SOURCE_DATE_EPOCH is before the store's last message. Store times will go back, and a "
        "broker's look-ups by time can then miss messages");
  }
  const CommitLog log(store_);
  rules_ = rules_for(log, options, ends_);
  assigner_ = std::make_unique<QueueAssigner>(store_, ends_.queues, options);
  session_->mark_open(log, opened.undispatched);
  log_ = std::make_unique<LogWriter>(log, ends_.log_end);
  background_ = std::make_unique<BackgroundWork>(store_, *log_, options.dispatch);
}

void Appender::require_working() const {
  if (closed_) fail(ErrorKind::bad_input, "the writer is closed");
  if (failed_) fail(ErrorKind::io, "an earlier write failed; close the writer and open it again");
  background_->check();
}

void Appender::check_topic_type(std::string_view topic) {
  const std::lock_guard lock(mutex_);
  assigner_->check_type(topic);
}

void Appender::create_topic(std::string_view topic) {
  const std::lock_guard lock(mutex_);
  require_working();
  assigner_->create_topic(topic);
  assigner_->save_topics();
}

LogOffset Appender::append(const PreparedRecords& records, const Request& request) {
  const std::lock_guard lock(mutex_);
  require_working();
  choose_queues(records, request);
  hints_given_.warn_of_new(records.hints(), store_);
  failed_ = true;  // Offsets are given out before they are written, so a failure is final.
  assigner_->save_topics();
  write(records, request);
  failed_ = false;
  background_->wake();
  return log_->end();
}

void Appender::commit(LogOffset end) {
  if (options_.flush == FlushMode::sync) log_->sync(end);
}

void Appender::choose_queues(const PreparedRecords& records, const Request& request) {
  if (request.as_one_batch &&
      records.most_bytes() + record_layout::kBlankBytes > log_->segment_bytes()) {
    fail(ErrorKind::bad_input,
         "the batch is too large: it has {} bytes, and must fit a segment of {}",
         records.most_bytes(), log_->segment_bytes());
  }
  choices_.clear();
  const auto items = records.items();
  for (const auto& item : items) {
    if (const std::size_t ahead = choices_.size() + kPrefetchAhead; ahead < items.size()) {
      __builtin_prefetch(records.topic(items[ahead]).data());
    }
    try {
      choices_.push_back(assigner_->choose(records, item));
    } catch (const Error& error) {
      if (!request.on_refused) throw;
      if (!request.on_refused(choices_.size(), error)) return;
      choices_.emplace_back();
    }
  }
}

void Appender::write(const PreparedRecords& records, const Request& request) {
  const Timestamp now = store_.now();
  if (request.as_one_batch && records.most_bytes() > log_->room()) log_->roll();
  LogOffset next = log_->end();
  std::int64_t room = log_->room();
  for (std::size_t i = 0; i < choices_.size(); ++i) {
    const auto& [queue_id, real_queue_id, queue] = choices_[i];
    if (queue == nullptr) continue;
    const auto& item = records.items()[i];
    RecordPlace place{queue_id, item.offsets_taken > 0 ? queue->next : QueueOffset{}, next,
                      item.store_timestamp.value_or(now)};
    queue->next = queue->next + item.offsets_taken;
    std::string_view record = records.record(item);
    if (item.is_inner_batch || item.fans_out || item.parking_queue_id) {
      record = with_position(record, item, place, real_queue_id);
    }

    if (std::ssize(record) > room) {
      write_staged(request);
      log_->roll();
      place.log_offset = next = log_->end();
      room = log_->room();
    }
    if (room + record_layout::kBlankBytes == rules_.segment_bytes) {
      session_->before_new_segment(place.store_timestamp);
    }
    stage(record, item, place);
    next = next + std::ssize(record);
    room -= std::ssize(record);
  }
  write_staged(request);
}

void Appender::stage(std::string_view record, const PreparedRecords::Item& item,
                     const RecordPlace& place) {
  char* staged = staged_.extend(record.size());
  put(staged, record);
  if (item.has_id_placeholder) fill_in_id({staged, record.size()}, item.topic_at, place);
  place_record({staged, record.size()}, place, rules_.property_crc);
  ends_.last_store_time = place.store_timestamp;
  ++staged_records_;
}

/// The record with the properties that name its queue offsets, or the queue that it waits for.
std::string_view Appender::with_position(std::string_view record, const PreparedRecords::Item& item,
                                         const RecordPlace& place, std::int32_t real_queue_id) {
  RecordView view;
  std::ignore = view.parse(record);
  RecordContent content = content_of(view, rules_.property_crc);
  std::string properties(content.properties), offsets;
  if (item.parking_queue_id) {
    append_property(properties, property::kRealQueueId, std::to_string(real_queue_id));
  }
  if (item.is_inner_batch) {
    append_property(properties, property::kInnerBase, std::to_string(place.queue_offset.value));
  }
  if (item.fans_out) {
    for_each_piece(
        find_property(content.properties, property::kMultiDispatch), ',',
        [&](std::string_view name) {
          QueueEnd& end = assigner_->end_of({name, fan_out_queue_id(name, place.queue_id)});
          offsets += fmt::format("{}{}", offsets.empty() ? "" : ",", end.next.value++);
        });
    append_property(properties, property::kMultiOffsets, offsets);
  }
  content.properties = properties;
  reencoded_.clear();
  encode_record(reencoded_.extend(encoded_size(content)), content);
  return reencoded_.view();
}

void Appender::write_staged(const Request& request) {
  std::string_view rest = staged_.view();
  log_->write(rest);
  records_written_ += std::exchange(staged_records_, 0);
  bytes_written_ += std::ssize(rest);
  for (RecordView record; request.on_stored && record.parse(rest) == Defect::none;) {
    request.on_stored(record);
    rest.remove_prefix(record.size());
  }
  staged_.clear();
}

void Appender::flush() {
  log_->sync(log_->end());
  background_->await_dispatch();
}

void Appender::close(IfUnused if_unused) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(closed_, true)) return;
  ends_.log_end = log_->end();
  try {
    log_->sync(ends_.log_end);
    background_->finish();
    if (!failed_) leave_store();
    if (creation_ && if_unused == IfUnused::remove) creation_->undo(*session_);
  } catch (...) {
    background_->stop();  // No thread may outlast the lock.
    session_.reset();
    throw;
  }
  session_.reset();
}

void Appender::leave_store() {
  const bool leaves_work = std::any_of(ends_.queues.begin(), ends_.queues.end(),
                                       [](const auto& queue) { return queue.second.is_blocked; });
  if (leaves_work) return;  // A broker's recovery may still give that queue its entries.
  if (options_.dispatch) return session_->mark_closed(ends_);
  write_close_record(store_, ends_, false);
  const auto recovered = static_cast<std::int64_t>(store_.settings().most_segments_recovered());
  if ((ends_.log_end - first_undispatched_) / rules_.segment_bytes >= recovered - 1) {
    store_.warn(
        fmt::format("a 5.5 broker dispatches only the last {} segments at its start; for "
                    "that one, run 'mqstore reput' first",
                    recovered));
  }
}

}  // namespace mqstore
