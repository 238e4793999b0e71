#include <algorithm>

#include "tests/producer/rig.hpp"

namespace mqstore::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(Rig, "a dead or silent name server costs one look-up a share of its time") {
  options.client.name_servers = "dead:1;silent:1;ns:1";
  network.refusing = {"dead:1"};
  cluster.on_any["silent:1"] = stay_silent;
  CHECK(send().status == SendStatus::ok);

  cluster.queue_counts["payments"] = 1;
  const Millis start = network.now();
  CHECK(send({"payments", "x"}).status == SendStatus::ok);
  CHECK(network.now() - start == 2ms);
}

TEST_CASE_FIXTURE(Rig, "when no name server answers, the error names each") {
  options.client.name_servers = "dead:1;silent:1";
  network.refusing = {"dead:1"};
  cluster.on_any["silent:1"] = stay_silent;
  const std::string error = send().error;
  CHECK(contains(error, "name server dead:1: cannot connect"));
  CHECK(contains(error, "name server silent:1: no reply"));
  CHECK(network.now() <= 3s);
}

TEST_CASE_FIXTURE(Rig, "the look-up counts against the time budget") {
  cluster.brokers.erase("b");
  FakeCluster healthy = cluster;
  cluster.on_any["ns:1"] = [&](const Frame& request) {
    return Reaction{healthy.serve("ns:1", request).bytes, 2s};
  };
  cluster.on_send["a:1"] = stay_silent;
  CHECK(contains(send().error, "after 1 try in 3000 ms"));
  CHECK(network.now() == 3s);
}

TEST_CASE_FIXTURE(Rig, "an address server supplies the name servers, and is asked again later") {
  options.client = {.address_server = "http://web:8080/nsaddr"};
  network.web_pages["web:8080"] = "HTTP/1.1 200 OK\r\nA: b\r\n\r\n\xEF\xBB\xBF\r\nns:1\r\nmore";
  CHECK(send({"orders", "x", 0}).status == SendStatus::ok);
  CHECK(network.dialled == std::vector<std::string>{"web:8080", "ns:1", "a:1"});

  network.web_pages["web:8080"] = "HTTP/1.0 200 OK\r\n\r\nns:2";
  network.run_for(151s);
  CHECK(cluster.requests_with(request_code::kRoute).back().address == "ns:2");
}

TEST_CASE_FIXTURE(Rig, "an address server's redirect or nonsense leads nowhere") {
  options.client = {.address_server = "http://web/nsaddr"};
  const auto error_for = [&](const std::string& page) {
    network.web_pages["web:80"] = page;
    return send().error;
  };
  CHECK(contains(error_for("HTTP/1.1 302 Found\r\nLocation: http://x/\r\n\r\nx:1"), "302 Found"));
  CHECK(contains(error_for("HTTP/1.1 200 OK\r\n\r\n<html>"), "not a name server address"));
  CHECK(contains(error_for("SSH-2.0"), "not HTTP"));
  CHECK(contains(error_for(std::string(200'000, 'x')), "more than 65536 bytes"));
  CHECK(network.dialled == std::vector<std::string>(4, "web:80"));
}

TEST_CASE_FIXTURE(Rig, "an unknown topic borrows four of the template topic's queues") {
  CHECK(contains(send({"new", "x"}).error, "no topic 'new' and no broker that creates topics"));
  cluster.queue_counts["TBW102"] = 8;
  std::set<int> ids;
  for (int i = 0; i < 16; ++i) ids.insert(send({"new", "x"}).queue.queue_id);
  CHECK(ids == std::set{0, 1, 2, 3});
}

TEST_CASE_FIXTURE(Rig, "messages that wait for one route share one look-up") {
  for (int i = 0; i < 10; ++i) submit();
  wait(results.back());
  CHECK(cluster.requests_with(request_code::kRoute).size() == 1);
}

TEST_CASE_FIXTURE(Rig, "routes are refreshed, and a failed refresh keeps the old one") {
  send();
  cluster.brokers.erase("a");
  network.run_for(30s);
  CHECK(brokers_of_next(4) == "bbbb");
  cluster.on_any["ns:1"] = [](const Frame& request) { return reply_to(request, 0, "", "{]"); };
  network.run_for(30s);
  CHECK(cluster.requests_with(request_code::kRoute).size() == 3);
  CHECK(brokers_of_next(4) == "bbbb");
  CHECK(contains(send({"other", "x"}).error, "route for topic 'other' is unreadable"));
}

TEST_CASE_FIXTURE(Rig, "a nonsense broker address is never dialled") {
  cluster.brokers = {{"a", "no port"}};
  CHECK(contains(send().error, "'no port' is not a HOST:PORT address"));
  CHECK(network.dialled == std::vector<std::string>{"ns:1"});
}

TEST_CASE_FIXTURE(Rig, "masters get heartbeats until the group leaves") {
  send();
  REQUIRE(client->join("billing"));
  CHECK_FALSE(client->join("billing"));
  network.run_for(62s);
  const auto beats = cluster.requests_with(request_code::kHeartbeat);
  REQUIRE(beats.size() == 6);
  CHECK(beats[0].frame.body == R"({"clientID":"host@test","consumerDataSet":[],"producerDataSet":)"
                               R"([{"groupName":"billing"},{"groupName":"shop"}]})");

  cluster.on_any["a:1"] = stay_silent;
  bool left = false;
  client->leave("billing", [&] { left = true; });
  network.run_until([&] { return left; });
  const auto farewells = cluster.requests_with(request_code::kUnregister);
  REQUIRE(farewells.size() == 2);
  CHECK(farewells[1].frame.header.field("producerGroup") == "billing");
  network.run_for(30s);
  CHECK_FALSE(contains(cluster.requests_with(request_code::kHeartbeat).back().frame.body, "bill"));
}

TEST_CASE_FIXTURE(Rig, "a broker's own request is refused, even with the number of ours") {
  cluster.on_send["a:1"] = [&](const Frame& request) {
    const std::int32_t opaque = request.header.opaque;
    return Reaction{encode_frame({.code = 39, .flag = 2, .opaque = opaque}, "") +
                    encode_frame({.code = 307, .opaque = opaque}, "") +
                    cluster.store(request).bytes};
  };
  CHECK(send({"orders", "x", 0}).status == SendStatus::ok);
  network.run_for(1ms);
  CHECK(cluster.requests_with(reply_code::kNotSupported).size() == 1);
}

TEST_CASE_FIXTURE(Rig, "a silent connection is replaced, and its patient request still served") {
  options.timeout = 20s;
  cluster.on_any["a:1"] = [&](const Frame& request) {
    return request.header.code == request_code::kSend ? Reaction{cluster.store(request).bytes, 10s}
                                                      : Reaction{};
  };
  CHECK(send({"orders", "x", 0}).tries == 1);  // A heartbeat times out meanwhile.
  CHECK(send({"orders", "x", 0}).tries == 1);
  CHECK(std::count(network.dialled.begin(), network.dialled.end(), "a:1") == 2);
}

TEST_CASE_FIXTURE(Rig, "every request is signed, and a secret that a server repeats is hidden") {
  options.client.credentials = {"user", "s3cret", "t0ken"};
  cluster.on_send["a:1"] = answer_with(13, "bad s3cret or t0ken");
  CHECK(send({"orders", "x", 0}).error.ends_with("bad ****** or *****"));
  network.run_for(2s);
  CHECK(cluster.requests.size() == 4);
  for (const auto& request : cluster.requests) {
    CHECK(request.frame.header.field("Signature").size() == 28);
    CHECK_FALSE(contains(encode_frame(request.frame.header, request.frame.body), "s3cret"));
  }
}

}  // namespace
}  // namespace mqstore::testing
