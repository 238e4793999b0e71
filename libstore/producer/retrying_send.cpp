#include "libstore/producer/retrying_send.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::producer {
namespace {

constexpr Millis kFirstPause{50}, kLongestPause{1'000};
constexpr std::int64_t kLargestAckOffset = std::int64_t{1} << 62;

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

}  // namespace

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
    if (!offset || *offset < -1 || *offset > kLargestAckOffset) return false;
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
