#include "libstore/producer/session.hpp"

#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <utility>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "libstore/producer/names.hpp"

namespace mqstore::producer {
namespace {

constexpr Millis kLongestInterval = std::chrono::hours(24);
constexpr std::size_t kLargestBodyBytes = kMaxFrameBytes - 64 * kKiB;

void require(bool holds, std::string_view rule) {
  if (!holds) fail(ErrorKind::bad_input, "{}", rule);
}

bool is_interval(Millis value) { return value > Millis(0) && value <= kLongestInterval; }

void complete(ClientOptions& client) {
  if (client.name_servers.empty() && client.address_server.empty()) {
    const char* from_environment = std::getenv("NAMESRV_ADDR");
    client.name_servers = trim(from_environment == nullptr ? "" : from_environment);
    require(!client.name_servers.empty(),
            "no name server is given; name one as HOST:PORT, or set NAMESRV_ADDR");
  }
  check_label("instance name", client.instance_name);
  require(client.credentials.access_key.empty() == client.credentials.secret_key.empty(),
          "an access key and a secret key must be given together");
  require(client.tls.key_file.empty() || !client.tls.certificate_file.empty(),
          "a TLS key needs its certificate");
  require(is_interval(client.route_refresh_interval) && is_interval(client.heartbeat_interval),
          "the route refresh and heartbeat intervals must be from 1 ms to 24 hours");
}

ProducerOptions completed(ProducerOptions options) {
  complete(options.client);
  if (options.name_space.empty()) {
    options.name_space = implied_namespace(options.client.name_servers);
  }
  check_label("namespace", options.name_space);
  options.group = with_namespace(options.name_space, options.group);
  check_group(options.group);
  require(is_interval(options.timeout), "the timeout must be from 1 ms to 24 hours");
  require(options.retries >= 0, "the number of retries must not be negative");
  require(options.max_body_bytes <= kLargestBodyBytes,
          "the largest body must leave 64 KiB of a 16 MiB frame for the header");
  require(!options.auto_batch.enabled || (is_interval(options.auto_batch.max_delay) &&
                                          options.auto_batch.max_bytes <= options.max_body_bytes),
          "a batch must wait from 1 ms to 24 hours, and be no larger than the largest body");
  return options;
}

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

void Session::submit(Parcel parcel, Completion done) {
  const std::size_t messages = parcel.messages();
  const std::size_t bytes = parcel.body.size() + parcel.properties.size();
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] {
    return closed_ || pending_messages_ == 0 || shared_->network->on_loop() ||
           (pending_messages_ + messages <= options_.max_pending_messages &&
            pending_bytes_ + bytes <= options_.max_pending_bytes);
  });
  require(!closed_, "the producer has been shut down");
  pending_messages_ += messages;
  pending_bytes_ += bytes;
  lock.unlock();

  Completion counted = [this, messages, bytes, done = std::move(done)](SendResult result) {
    done(std::move(result));
    release(messages, bytes);
  };
  shared_->network->post(
      [this, parcel = std::move(parcel), counted = std::move(counted)]() mutable {
        sender_->send(std::move(parcel), std::move(counted));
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
  require(!shared_->network->on_loop(), "a send callback must not wait for the producer");
}

void Session::post(std::function<void(Client&)> task) {
  shared_->network->post([&client = *shared_->client, task = std::move(task)] { task(client); });
}

}  // namespace mqstore::producer
