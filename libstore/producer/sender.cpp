#include "libstore/producer/sender.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "formats/hashes.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::producer {
namespace {

/// Turns a key or a bare queue id into a broker and a queue id. Returns the error, if any.
std::string bind_to_queue(SendRequest& request, const Route& route) {
  if (!request.is_bound_to_queue() && request.to.broker.empty()) return {};
  std::vector<const RouteQueue*> candidates;
  for (const RouteQueue& queue : route.queues) {
    if ((request.to.broker.empty() || queue.broker == request.to.broker) &&
        queue.id == request.queue_id.value_or(queue.id)) {
      candidates.push_back(&queue);
    }
  }
  if (candidates.empty()) {
    return fmt::format("topic '{}' has no writable queue{} on {}", request.topic,
                       request.queue_id ? fmt::format(" {}", *request.queue_id) : "",
                       request.to.broker.empty() ? "any broker" : printable(request.to.broker));
  }
  if (!request.is_bound_to_queue()) return {};
  const RouteQueue* chosen = candidates.front();
  if (request.to.key)
    chosen = candidates[std::abs(java_hash(*request.to.key) % std::ssize(candidates))];
  request.to = {chosen->broker};
  request.queue_id = chosen->id;
  return {};
}

SendResult not_tried(std::string_view cause) {
  return {.error = fmt::format("not sent, because an earlier message failed{}{}",
                               cause.empty() ? "" : ": ", cause)};
}

constexpr Millis kFirstPause{50}, kLongestPause{1'000};
constexpr std::int64_t kMaxQueueOffset = std::int64_t{1} << 62;

SendStatus status_of(std::int32_t code) {
  switch (code) {
    case reply_code::kSuccess:
      return SendStatus::ok;
    case reply_code::kFlushTimeout:
      return SendStatus::flush_timeout;
    case reply_code::kNoReplica:
      return SendStatus::no_replica;
    case reply_code::kReplicaTimeout:
      return SendStatus::replica_timeout;
    default:
      return SendStatus::failed;
  }
}

bool is_retryable(std::int32_t code) {
  using namespace reply_code;
  constexpr std::array kCodes{kSystemError, kBusy,    kUnavailable, kNoPermission,
                              kNoTopic,     kNoBuyer, kOtherUnit,   kGoAway};
  return std::find(kCodes.begin(), kCodes.end(), code) != kCodes.end();
}

bool is_busy(const Reply& reply) {
  // Before 5.3.0, one kind of busy has the code of a general error.
  return reply.has_code(reply_code::kBusy) ||
         (reply.frame && reply.frame->header.remark.starts_with("[PC_SYNCHRONIZED]"));
}

/// The tries of one request: which broker is next, when, and when to give up. Network thread only.
class RetryingSend : public std::enable_shared_from_this<RetryingSend> {
 public:
  /// The references must hold until the request's completion is called.
  RetryingSend(Client& client, QueuePicker& picker, const ProducerOptions& options,
               RoutedRequest routed);

  /// The completion is called later, never from in here.
  void start() { send(); }

 private:
  void choose_queue();
  void send();
  void on_reply(const Reply& reply);
  [[nodiscard]] bool accept(const FrameHeader& reply);
  void retry(const Reply& reply);
  void finish();

  [[nodiscard]] Millis elapsed() const;
  [[nodiscard]] bool has_retry_left() const;
  [[nodiscard]] bool can_change_broker() const;

  Client& client_;
  QueuePicker& picker_;
  const ProducerOptions& options_;
  RoutedRequest routed_;
  Millis started_, sent_at_{0};
  RouteQueue queue_;
  std::string address_;
  SendResult result_;
  int retries_used_ = 0;
  std::vector<std::string> brokers_tried_;
  std::string last_error_;
  std::unique_ptr<Timer> pause_;
};

}  // namespace

Sender::Sender(Client& client, ProducerOptions options)
    : client_(client),
      options_(std::move(options)),
      picker_(std::make_shared<QueuePicker>(client, options_)),
      accumulator_(client.network(), options_.auto_batch,
                   [this](RoutedRequest routed) { dispatch(std::move(routed)); }) {}

void Sender::send(SendRequest request, Completion done) {
  const std::string topic = request.topic;
  client_.routes().find(
      topic, options_.timeout,
      [this, routed = RoutedRequest{.request = std::move(request), .done = std::move(done)},
       asked_at = client_.network().now()](const RouteAnswer& answer) mutable {
        const std::string error =
            answer.route ? bind_to_queue(routed.request, *answer.route) : answer.error;
        if (!error.empty()) return routed.done({.error = error});
        routed.route = answer.route;
        routed.spent = client_.network().now() - asked_at;
        accumulator_.add(std::move(routed));
      });
}

void Sender::dispatch(RoutedRequest routed) {
  if (halted_) return routed.done(not_tried({}));
  if (!routed.request.queue_id) return start_sending(std::move(routed));
  const auto [queue, was_idle] = waiting_.try_emplace(address_of(routed.request));
  queue->second.push_back(std::move(routed));
  if (was_idle) send_next(queue->first);
}

void Sender::send_next(const QueueAddress& address) {
  std::deque<RoutedRequest>& queue = waiting_.at(address);
  RoutedRequest first = std::move(queue.front());
  queue.pop_front();
  first.done = [this, address, done = std::move(first.done)](SendResult result) {
    // Those behind a failure would overtake it, so they fail too.
    const bool failed = result.status == SendStatus::failed;
    const std::string cause = result.error;
    done(std::move(result));
    if (!failed && !halted_ && !waiting_.at(address).empty()) return send_next(address);
    const auto abandoned = waiting_.extract(address);
    for (const RoutedRequest& waiting : abandoned.mapped()) waiting.done(not_tried(cause));
  };
  start_sending(std::move(first));
}

void Sender::start_sending(RoutedRequest routed) {
  std::make_shared<RetryingSend>(client_, *picker_, options_, std::move(routed))->start();
}

void Accumulator::add(RoutedRequest routed) {
  if (!options_.enabled) return sink_(std::move(routed));
  const SendRequest& single = routed.request;
  const QueueAddress address = address_of(single);
  if (!single.may_join_batch || single.oneway || single.body.size() >= options_.max_bytes) {
    release(address);
    return sink_(std::move(routed));
  }
  if (const auto open = open_.find(address);
      open != open_.end() && !fits(open->second.routed.request, single)) {
    release(address);
  }
  Batch& batch = open_[address];
  if (batch.members.empty()) {
    batch.routed = {single.start_batch(), routed.route, routed.spent};
    batch.deadline = network_.after(options_.max_delay, [this, address] { release(address); });
  }
  batch.routed.request.add_member({single.flag, single.body, single.properties});
  batch.members.push_back(std::move(routed.done));
  if (batch.members.size() >= options_.max_messages) release(address);
}

void Accumulator::flush() {
  while (!open_.empty()) release(QueueAddress(open_.begin()->first));
}

bool Accumulator::fits(const SendRequest& batch, const SendRequest& single) const {
  return batch.sys_flag == single.sys_flag && batch.reconsume_times == single.reconsume_times &&
         batch.wait_for_store == single.wait_for_store &&
         batch.shared_properties == single.shared_properties &&
         batch.stored_bytes_with({0, single.body, single.properties}) <= options_.max_bytes;
}

void Accumulator::release(const QueueAddress& address) {
  const auto node = open_.extract(address);
  if (node.empty()) return;
  Batch& batch = node.mapped();
  batch.routed.done = [members = std::move(batch.members)](SendResult result) {
    std::vector<SendResult> results = split_result(std::move(result), members.size());
    for (std::size_t i = 0; i < members.size(); ++i) members[i](std::move(results[i]));
  };
  sink_(std::move(batch.routed));
}

RetryingSend::RetryingSend(Client& client, QueuePicker& picker, const ProducerOptions& options,
                           RoutedRequest routed)
    : client_(client),
      picker_(picker),
      options_(options),
      routed_(std::move(routed)),
      started_(client.network().now() - routed_.spent) {}

void RetryingSend::choose_queue() {
  const SendRequest& request = routed_.request;
  // A newer route may know a new master, but one that has lost our broker is of no use.
  auto latest = client_.routes().known(request.topic);
  const auto usable = [&](const RouteQueue& queue) {
    return request.to.broker.empty() || queue.broker == request.to.broker;
  };
  if (latest != routed_.route &&
      std::any_of(latest->queues.begin(), latest->queues.end(), usable)) {
    routed_.route = std::move(latest);
  }
  queue_ = request.queue_id
               ? RouteQueue{request.to.broker, *request.queue_id}
               : picker_.pick(request.topic, *routed_.route, request.to.broker, queue_.broker);
  address_ = routed_.route->master_of(queue_.broker);
}

void RetryingSend::send() {
  choose_queue();
  ++result_.tries;
  sent_at_ = client_.network().now();
  ReplyHandler handler = [self = shared_from_this()](const Reply& reply) { self->on_reply(reply); };
  if (address_.empty()) {
    return client_.network().post([handler] { handler({.error = "it has no master"}); });
  }
  // A frozen broker must leave time for another. Where there is no other, waiting is better than
  // sending a second copy.
  Millis timeout = options_.timeout - elapsed();
  if (has_retry_left() && can_change_broker()) timeout /= 2;
  client_.remoting().call(address_, request_header(routed_.request, options_.group, queue_),
                          routed_.request.body, std::max(timeout, Millis(1)), std::move(handler));
}

void RetryingSend::on_reply(const Reply& reply) {
  if (!reply.frame) {
    if (reply.maybe_arrived) ++result_.unanswered_tries;
    return retry(reply);
  }
  const FrameHeader& header = reply.frame->header;
  if (is_retryable(header.code)) return retry(reply);
  if (status_of(header.code) != SendStatus::failed && !accept(header)) {
    ++result_.unanswered_tries;
    return retry({.error = "its acknowledgement has no valid queue offset"});
  }
  picker_.record_answer(queue_.broker, client_.network().now() - sent_at_);
  if (result_.status == SendStatus::ok) return finish();

  brokers_tried_.push_back(printable(queue_.broker));
  last_error_ = reply.describe();
  if (result_.status != SendStatus::failed && options_.retry_when_not_durable && has_retry_left() &&
      can_change_broker() && elapsed() < options_.timeout) {
    ++retries_used_;
    return send();
  }
  finish();
}

bool RetryingSend::accept(const FrameHeader& reply) {
  if (!routed_.request.oneway) {
    // Half messages and some timers are answered with -1.
    const auto offset = parse_decimal(reply.field("queueOffset"));
    if (!offset || *offset < -1 || *offset > kMaxQueueOffset) return false;
    result_.queue_offset = {*offset};
    result_.offset_msg_id = reply.field("msgId");
  }
  result_.status = status_of(reply.code);
  result_.queue = {queue_.broker, queue_.id};
  return true;
}

void RetryingSend::retry(const Reply& reply) {
  const SendRequest& request = routed_.request;
  brokers_tried_.push_back(printable(queue_.broker));
  last_error_ = reply.describe();
  picker_.record_failure(queue_.broker, request.topic);
  if (!reply.frame) client_.routes().refresh(request.topic);

  if (!has_retry_left()) return finish();
  // "Busy" stored nothing, and a bound message has nowhere else to go: only time limits its wait.
  if (!is_busy(reply) || !request.queue_id) ++retries_used_;
  const int doublings = std::min(result_.tries - 1, 10);
  const Millis pause =
      can_change_broker() ? Millis(0) : std::min(kFirstPause * (1 << doublings), kLongestPause);
  if (elapsed() + pause >= options_.timeout) return finish();
  pause_ = client_.network().after(pause, [self = shared_from_this()] {
    self->pause_.reset();
    self->send();
  });
}

void RetryingSend::finish() {
  if (result_.status == SendStatus::failed) {
    std::sort(brokers_tried_.begin(), brokers_tried_.end());
    brokers_tried_.erase(std::unique(brokers_tried_.begin(), brokers_tried_.end()),
                         brokers_tried_.end());
    result_.error =
        fmt::format("cannot send to topic '{}' after {} {} in {} ms on {}; {} ({}): {}{}",
                    routed_.request.topic, result_.tries, result_.tries == 1 ? "try" : "tries",
                    elapsed().count(), fmt::join(brokers_tried_, ", "), printable(queue_.broker),
                    printable(address_), last_error_,
                    result_.unanswered_tries > 0 ? "; it may still have been stored" : "");
  }
  routed_.done(std::move(result_));
}

Millis RetryingSend::elapsed() const { return client_.network().now() - started_; }

bool RetryingSend::has_retry_left() const {
  return !routed_.request.oneway && retries_used_ < options_.retries;
}

bool RetryingSend::can_change_broker() const {
  const auto& queues = routed_.route->queues;
  return routed_.request.to.broker.empty() &&
         std::any_of(queues.begin(), queues.end(),
                     [&](const RouteQueue& queue) { return queue.broker != queue_.broker; });
}

}  // namespace mqstore::producer
