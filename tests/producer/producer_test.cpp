#include "mqstore/producer.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "formats/properties.hpp"
#include "tests/producer/rig.hpp"

namespace mqstore::testing {
namespace {

using namespace std::chrono_literals;

/// A FakeCluster behind one loopback port, which is both its name server and its only broker.
class Served {
 public:
  Served() : listener_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof local;
    auto* generic = reinterpret_cast<sockaddr*>(&local);
    REQUIRE(::bind(listener_, generic, size) == 0);
    REQUIRE(::listen(listener_, 8) == 0);
    REQUIRE(::getsockname(listener_, generic, &size) == 0);
    address = options.client.name_servers = "127.0.0.1:" + std::to_string(ntohs(local.sin_port));
    cluster.brokers = {{"a", address}};
    acceptor_ = std::thread([this] {
      for (int peer = 0; (peer = ::accept(listener_, nullptr, nullptr)) >= 0;) {
        peers_.emplace_back([this, peer] { serve(peer); });
      }
    });
  }

  ~Served() {
    ::shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    for (std::thread& peer : peers_) peer.join();
    ::close(listener_);
  }

  std::vector<FakeCluster::Request> requests_with(std::int32_t code) {
    const std::lock_guard lock(mutex);
    return cluster.requests_with(code);
  }

  std::string address;
  ProducerOptions options{.group = "shop", .timeout = 60s};
  std::mutex mutex;  ///< Holding it freezes the server.
  FakeCluster cluster;

 private:
  void serve(int peer) {
    std::string input;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 0; (count = ::read(peer, buffer.data(), buffer.size())) > 0;) {
      input.append(buffer.data(), count);
      std::string_view unread = input;
      while (const auto frame = take_frame(unread)) {
        const std::lock_guard lock(mutex);
        const std::string reply = cluster.serve(address, *frame).bytes;
        ::send(peer, reply.data(), reply.size(), MSG_NOSIGNAL);
      }
      input.erase(0, input.size() - unread.size());
    }
    ::close(peer);
  }

  int listener_;
  std::thread acceptor_;
  std::vector<std::thread> peers_;
};

TEST_CASE_FIXTURE(Served, "a producer runs once, and unregisters at the end") {
  Producer producer(options);
  producer.shutdown();
  CHECK(producer.state() == Producer::State::created);
  CHECK_THROWS_WITH(producer.send({"orders", "x"}), "the producer has not been started");
  producer.start();
  CHECK_THROWS_AS(producer.start(), Error);
  CHECK(producer.state() == Producer::State::running);
  CHECK(producer.queues("orders").size() == 2);
  const std::string id = producer.client_id();

  producer.shutdown();
  CHECK(requests_with(request_code::kUnregister).at(0).frame.header.field("clientID") == id);
  CHECK(producer.state() == Producer::State::shut_down);
  CHECK_THROWS_WITH(producer.send({"orders", "x"}), "the producer has been shut down");
  CHECK_THROWS_AS(producer.start(), Error);
}

TEST_CASE_FIXTURE(Served, "bad options fail the start for good") {
  SUBCASE("no group") { options.group = ""; }
  SUBCASE("reserved group") { options.group = "DEFAULT_PRODUCER"; }
  SUBCASE("group with a space") { options.group = "a b"; }
  SUBCASE("long group") { options.group = std::string(256, 'g'); }
  SUBCASE("no port") { options.client.name_servers = "127.0.0.1"; }
  SUBCASE("half the keys") { options.client.credentials.access_key = "user"; }
  SUBCASE("no time") { options.timeout = 0ms; }
  SUBCASE("no authority") { options.client.tls = {.enabled = true, .ca_file = "missing.pem"}; }
  Producer producer(options);
  CHECK_THROWS_AS(producer.start(), Error);
  CHECK(producer.state() == Producer::State::start_failed);
}

TEST_CASE_FIXTURE(Served, "producers share a client, in which a group runs only once") {
  Producer first(options), twin(options);
  options.group = "billing";
  Producer other_group(options);
  options.client.instance_name = "second";
  Producer other_client(options);
  for (Producer* producer : {&first, &other_group, &other_client}) producer->start();
  CHECK(first.client_id() == other_group.client_id());
  CHECK(other_client.client_id().ends_with("@second"));

  first.send({"orders", "x"});
  other_group.send({"orders", "x"});
  CHECK(requests_with(request_code::kRoute).size() == 1);

  CHECK_THROWS_AS(twin.start(), Error);
  CHECK(twin.state() == Producer::State::created);
  first.shutdown();
  twin.start();
  CHECK(twin.send({"orders", "x"}).status == SendStatus::ok);
}

TEST_CASE_FIXTURE(Served, "every way of sending arrives, under the namespace") {
  options.name_space = "N";
  options.compression = Compression::none;
  cluster.queue_counts = {{"N%orders", 1}};
  Producer producer(options);
  producer.start();
  const SendResult single = producer.send({"orders", std::string(3 << 20, 'x')});
  const auto batch = producer.send_batch({{"orders", "1"}, {"orders", "2"}});
  CHECK(batch.at(1).queue_offset.value == 2);
  CHECK(batch[0].msg_id != batch[1].msg_id);
  SendResult later;
  producer.send_async({"orders", "3"}, [&](const SendResult& result) { later = result; });
  producer.send_oneway({"orders", "4"});
  CHECK_THROWS_AS(producer.send({"unknown", "x"}), SendError);
  producer.shutdown();
  CHECK(later.queue_offset.value == 3);

  const auto sends = requests_with(request_code::kSend);
  REQUIRE(sends.size() == 3);
  const FrameHeader& header = sends[0].frame.header;
  CHECK(sends[0].frame.body.size() == 3 << 20);
  CHECK(header.field("a") == "N%shop");
  CHECK(find_property(header.field("i"), "INSTANCE_ID") == "N");
  CHECK(find_property(header.field("i"), "UNIQ_KEY") == single.msg_id);
  CHECK(sends[2].frame.header.is_oneway());
}

TEST_CASE_FIXTURE(Served, "a sender waits while too much is pending") {
  SUBCASE("messages") { options.max_pending_messages = 3; }
  SUBCASE("bytes") { options.max_pending_bytes = 3500; }
  Producer producer(options);
  producer.start();
  std::unique_lock frozen(mutex);
  std::atomic<int> stored = 0;
  const auto send_one = [&] {
    producer.send_async({"orders", std::string(1000, 'x')},
                        [&](const SendResult& result) { stored += result.error.empty(); });
  };
  for (int i = 0; i < 3; ++i) send_one();
  auto fourth = std::async(std::launch::async, send_one);
  CHECK(fourth.wait_for(100ms) == std::future_status::timeout);
  frozen.unlock();
  fourth.get();
  producer.flush();
  CHECK(stored == 4);
}

TEST_CASE_FIXTURE(Served, "a callback may send more or throw, but not wait") {
  options.max_pending_messages = 1;
  Producer producer(options);
  producer.start();
  std::string refusal;
  producer.send_async({"orders", "x"}, [&](const SendResult&) {
    producer.send_async({"orders", "y"}, nullptr);
    try {
      producer.send({"orders", "z"});
    } catch (const Error& error) {
      refusal = error.what();
      throw;
    }
  });
  producer.flush();
  CHECK(refusal == "a send callback must not wait for the producer");
  CHECK(requests_with(request_code::kSend).size() == 2);
}

}  // namespace
}  // namespace mqstore::testing
