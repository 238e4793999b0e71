#include "libstore/producer/session.hpp"

#include <unistd.h>

#include <optional>
#include <utility>

#include "formats/failure.hpp"
#include "libstore/producer/options.hpp"

namespace mqstore::producer {
namespace {

std::string client_id_for(const SocketNetwork& network, const std::string& instance_name) {
  std::string host = network.host_name();
  std::erase_if(host, [](char c) { return c <= ' ' || c == '"' || c == '\\'; });
  if (!instance_name.empty()) return host + '@' + instance_name;
  return fmt::format("{}@{}#{}", host, ::getpid(),
                     std::chrono::steady_clock::now().time_since_epoch().count());
}

}  // namespace

struct Session::SharedClient {
  explicit SharedClient(const ClientOptions& wanted)
      : options(wanted), network(SocketNetwork::start(wanted.tls)) {
    const auto make = std::make_shared<std::packaged_task<void()>>([this] {
      client.emplace(*network, options, client_id_for(*network, options.instance_name));
    });
    auto made = make->get_future();
    network->post([make] { (*make)(); });
    made.get();
  }
  ~SharedClient() { network->stop(); }

  ClientOptions options;
  std::unique_ptr<SocketNetwork> network;
  std::optional<Client> client;
};

std::shared_ptr<Session::SharedClient> Session::share_client(const ClientOptions& options) {
  static std::mutex mutex;
  static std::vector<std::pair<ClientOptions, std::weak_ptr<SharedClient>>> clients;
  const std::lock_guard lock(mutex);
  std::erase_if(clients, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [existing, weak] : clients) {
    if (existing != options) continue;
    if (auto client = weak.lock()) return client;
  }
  auto client = std::make_shared<SharedClient>(options);
  clients.emplace_back(options, client);
  return client;
}

Session::Session(ProducerOptions options)
    : options_(completed(std::move(options))), shared_(share_client(options_.client)) {
  const bool joined = await<bool>([this](Client& client, const auto& done) {
    if (client.join(options_.group)) sender_ = std::make_unique<Sender>(client, options_);
    done(sender_ != nullptr);
  });
  if (!joined) {
    fail(ErrorKind::in_use,
         "producer group '{}' is already running in this client; choose another group or "
         "instance name",
         options_.group);
  }
}

Session::~Session() { close(); }

std::string Session::client_id() const { return shared_->client->id(); }

void Session::submit(SendRequest request, Completion done) {
  const std::size_t messages = request.messages();
  const std::size_t bytes = request.body.size() + request.properties.size();
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] {
    return closed_ || pending_messages_ == 0 || shared_->network->on_network_thread() ||
           (pending_messages_ + messages <= options_.max_pending_messages &&
            pending_bytes_ + bytes <= options_.max_pending_bytes);
  });
  if (closed_) fail(ErrorKind::bad_input, "the producer has been shut down");
  pending_messages_ += messages;
  pending_bytes_ += bytes;
  lock.unlock();

  Completion counted = [this, messages, bytes, done = std::move(done)](SendResult result) {
    done(std::move(result));
    release(messages, bytes);
  };
  shared_->network->post(
      [this, request = std::move(request), counted = std::move(counted)]() mutable {
        sender_->send(std::move(request), std::move(counted));
      });
}

void Session::release(std::size_t messages, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  pending_messages_ -= messages;
  pending_bytes_ -= bytes;
  released_.notify_all();
}

void Session::flush() {
  check_may_wait();
  if (options_.auto_batch.enabled) {
    await<bool>([this](Client&, const auto& done) {
      if (sender_) sender_->flush();
      done(true);
    });
  }
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] { return pending_messages_ == 0; });
}

void Session::close() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(closed_, true)) return;
    released_.notify_all();
  }
  flush();
  await<bool>([this](Client& client, const auto& done) {
    sender_.reset();
    client.leave(options_.group, [done] { done(true); });
  });
}

void Session::check_may_wait() const {
  if (shared_->network->on_network_thread()) {
    fail(ErrorKind::bad_input, "a send callback must not wait for the producer");
  }
}

void Session::post(std::function<void(Client&)> task) {
  shared_->network->post([&client = *shared_->client, task = std::move(task)] { task(client); });
}

}  // namespace mqstore::producer
