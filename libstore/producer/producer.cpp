#include "mqstore/producer.hpp"

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/producer/session.hpp"

namespace mqstore {
namespace {

using producer::SendRequest;
using producer::Session;

std::string unique_key_of(const Message& message) {
  return message.properties.find(property::kUniqueKey)->second;
}

SendResult send_and_wait(Session& session, SendRequest request) {
  session.check_may_wait();
  const auto promise = std::make_shared<std::promise<SendResult>>();
  session.submit(std::move(request),
                 [promise](SendResult result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

SendResult unless_failed(SendResult result) {
  if (result.status == SendStatus::failed) throw SendError(std::move(result));
  return result;
}

}  // namespace

struct Producer::Impl {
  /// The caller's reference keeps the session alive across a shutdown on another thread.
  std::shared_ptr<Session> running() {
    const std::lock_guard lock(mutex);
    if (state == State::running) return session;
    fail(ErrorKind::bad_input, "the producer {}",
         state == State::shut_down ? "has been shut down" : "has not been started");
  }

  ProducerOptions options;
  std::mutex mutex;
  State state = State::created;
  std::shared_ptr<Session> session;
};

Producer::Producer(ProducerOptions options) : impl_(std::make_unique<Impl>()) {
  impl_->options = std::move(options);
}

Producer::~Producer() { shutdown(); }

void Producer::start() {
  const std::lock_guard lock(impl_->mutex);
  if (impl_->state != State::created) {
    fail(ErrorKind::bad_input, "a producer can be started only once; make a new one");
  }
  try {
    impl_->session = std::make_shared<Session>(impl_->options);
    impl_->state = State::running;
  } catch (const Error& error) {
    // The other producer of the group may shut down, so that refusal is not final.
    if (error.kind() != ErrorKind::in_use) impl_->state = State::start_failed;
    throw;
  }
}

void Producer::shutdown() {
  std::unique_lock lock(impl_->mutex);
  if (impl_->state != State::running) return;
  impl_->session->check_may_wait();
  impl_->state = State::shut_down;
  const std::shared_ptr<Session> session = std::move(impl_->session);
  lock.unlock();
  session->close();
}

Producer::State Producer::state() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->state;
}

std::string Producer::client_id() const { return impl_->running()->client_id(); }

std::vector<BrokerQueue> Producer::queues(const std::string& topic) {
  const auto session = impl_->running();
  const ProducerOptions& options = session->options();
  const std::string full_name = producer::with_namespace(options.name_space, topic);
  producer::check_sendable_topic(full_name);
  const auto answer =
      session->await<producer::RouteAnswer>([&](producer::Client& client, const auto& done) {
        client.routes().find(full_name, options.timeout, done);
      });
  if (!answer.route) throw SendError({.error = answer.error});
  std::vector<BrokerQueue> queues;
  for (const RouteQueue& queue : answer.route->queues) queues.push_back({queue.broker, queue.id});
  return queues;
}

SendResult Producer::send(Message message, const Destination& to) {
  const auto session = impl_->running();
  SendResult result =
      send_and_wait(*session, producer::make_request(message, to, session->options()));
  result.msg_id = unique_key_of(message);
  return unless_failed(std::move(result));
}

void Producer::send_async(Message message, Callback done, const Destination& to) {
  const auto session = impl_->running();
  SendRequest request = producer::make_request(message, to, session->options());
  session->submit(std::move(request),
                  [id = unique_key_of(message), done = std::move(done)](SendResult result) mutable {
                    result.msg_id = std::move(id);
                    try {
                      if (done) done(result);
                    } catch (...) {
                      // This thread serves other producers too, and nobody could take this.
                    }
                  });
}

void Producer::send_oneway(Message message, const Destination& to) {
  const auto session = impl_->running();
  SendRequest request = producer::make_request(message, to, session->options());
  request.oneway = true;
  unless_failed(send_and_wait(*session, std::move(request)));
}

std::vector<SendResult> Producer::send_batch(std::vector<Message> messages, const Destination& to) {
  const auto session = impl_->running();
  SendRequest batch = producer::make_batch_request(messages, to, session->options());
  std::vector<SendResult> results = producer::split_result(
      unless_failed(send_and_wait(*session, std::move(batch))), messages.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i].msg_id = unique_key_of(messages[i]);
  return results;
}

void Producer::flush() { impl_->running()->flush(); }

}  // namespace mqstore
