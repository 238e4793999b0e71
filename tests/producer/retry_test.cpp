#include "tests/producer/rig.hpp"

namespace mqstore::testing {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

FakeCluster::Behaviour store_after(FakeCluster& cluster, Millis delay) {
  return [&cluster, delay](const Frame& request) {
    return Reaction{cluster.store(request).bytes, delay};
  };
}

TEST_CASE_FIXTURE(Rig, "queues take turns") {
  turn_to_a();
  std::string order;
  for (int i = 0; i < 5; ++i) {
    const BrokerQueue queue = send().queue;
    order += queue.broker + std::to_string(queue.queue_id);
  }
  CHECK(order == "a0a1b0b1a0");
}

TEST_CASE_FIXTURE(Rig, "only the Java client's retryable codes move on to another broker") {
  for (const int code : {1, 2, 14, 16, 17, 204, 205, 1500, 3, 13, 26, 29, 501}) {
    CAPTURE(code);
    cluster.on_send.clear();
    turn_to_a();
    cluster.on_send["a:1"] = answer_with(code);
    const bool final = code == 3 || code == 13 || code == 26 || code == 29 || code == 501;
    const SendResult result = send();
    CHECK(cluster.send_trail() == (final ? "a:1" : "a:1 b:1"));
    CHECK(result.status == (final ? SendStatus::failed : SendStatus::ok));
    CHECK(result.unanswered_tries == 0);
  }
}

TEST_CASE_FIXTURE(Rig, "a retry keeps the unique key") {
  turn_to_a();
  cluster.on_send["a:1"] = answer_with(2);
  send();
  const auto sends = cluster.requests_with(request_code::kSend);
  REQUIRE(sends.size() == 2);
  CHECK(sends[0].frame.header.field("i") == sends[1].frame.header.field("i"));
}

TEST_CASE_FIXTURE(Rig, "stored but not durable is a result, and is retried only on request") {
  SUBCASE("by default") {}
  SUBCASE("on request") { options.retry_when_not_durable = true; }
  turn_to_a();
  cluster.on_send["a:1"] = [&](const Frame& request) { return cluster.store(request, 10); };
  cluster.on_send["b:1"] = [&](const Frame& request) { return cluster.store(request, 11); };
  CHECK(send().status == SendStatus::flush_timeout);
  CHECK(cluster.send_trail() == (options.retry_when_not_durable ? "a:1 b:1 a:1" : "a:1"));
}

TEST_CASE_FIXTURE(Rig, "the final error gives the tries, the time, the brokers and the cause") {
  turn_to_a();
  cluster.on_send["a:1"] = cluster.on_send["b:1"] = answer_with(14, "disk \x1b[2Jfull\nat Stack");
  const std::string error = send().error;
  CHECK(
      error.starts_with("cannot send to topic 'orders' after 3 tries in 3 ms on a, b; a (a:1): "
                        "code 14: disk "));
  CHECK(error.ends_with("full"));
  CHECK_FALSE(contains(error, "\x1b"));
}

TEST_CASE_FIXTURE(Rig, "a frozen broker leaves time for another, within one budget") {
  turn_to_a();
  cluster.on_send["a:1"] = stay_silent;
  Millis start = network.now();
  const SendResult moved = send();
  CHECK(moved.queue.broker == "b");
  CHECK(moved.unanswered_tries == 1);
  CHECK(network.now() - start == 1501ms);

  cluster.on_send["b:1"] = stay_silent;
  start = network.now();
  const SendResult failed = send();
  CHECK(network.now() - start == 3s);
  CHECK(failed.tries == 3);
  CHECK(contains(failed.error, "may still have been stored"));
}

TEST_CASE_FIXTURE(Rig, "a lone broker gets the whole budget, and no second copy") {
  cluster.brokers.erase("b");
  cluster.on_send["a:1"] = store_after(cluster, 2900ms);
  CHECK(send().status == SendStatus::ok);
  CHECK(cluster.send_trail() == "a:1");
}

TEST_CASE_FIXTURE(Rig, "a refused connection cannot have stored anything") {
  network.refusing = {"a:1", "b:1"};
  const SendResult result = send();
  CHECK(result.tries == 3);
  CHECK(result.unanswered_tries == 0);
  CHECK(result.error.ends_with("Connection refused"));
}

TEST_CASE_FIXTURE(Rig, "without avoidance a failed broker keeps its turn") {
  turn_to_a();
  cluster.on_send["a:1"] = answer_with(2);
  CHECK(brokers_of_next(3) == "bbb");
  CHECK(cluster.send_trail() == "a:1 b:1 b:1 a:1 b:1");
}

TEST_CASE_FIXTURE(Rig, "a slow broker is avoided for as long as RocketMQ's table says") {
  options.avoid_slow_brokers = true;
  options.timeout = 60s;
  const std::vector<std::pair<Millis, Millis>> table{{550ms, 2s}, {1799ms, 2s}, {1800ms, 5s},
                                                     {3s, 6s},    {5s, 10s},    {15s, 30s}};
  for (const auto& row : table) {
    CAPTURE(row.first.count());
    turn_to_a();
    cluster.on_send["a:1"] = store_after(cluster, row.first);
    send();
    cluster.on_send.clear();
    network.run_for(row.second - 10ms);
    CHECK(brokers_of_next(4) == "bbbb");
    network.run_for(10ms);
    CHECK(contains(brokers_of_next(4), "a"));
  }
  cluster.on_send["a:1"] = store_after(cluster, 549ms);
  turn_to_a();
  CHECK(brokers_of_next(4) == "aabb");
}

TEST_CASE_FIXTURE(Rig, "a failed broker is avoided for ten seconds") {
  options.avoid_slow_brokers = true;
  turn_to_a();
  cluster.on_send["a:1"] = answer_with(14);
  send();
  cluster.on_send.clear();
  network.run_for(9900ms);
  CHECK(brokers_of_next(4) == "bbbb");
  network.run_for(100ms);
  CHECK(contains(brokers_of_next(4), "a"));
}

TEST_CASE_FIXTURE(Rig, "when every broker is avoided, a slow one beats a failed one") {
  options.avoid_slow_brokers = true;
  turn_to_a();
  cluster.on_send["a:1"] = answer_with(14);
  cluster.on_send["b:1"] = store_after(cluster, 600ms);
  CHECK(brokers_of_next(4) == "bbbb");
  CHECK(cluster.send_trail() == "a:1 b:1 b:1 b:1 b:1");
}

TEST_CASE_FIXTURE(Rig, "with probes, no message is risked on a broker until it answers") {
  options.avoid_slow_brokers = options.probe_failed_brokers = true;
  turn_to_a();
  cluster.on_any["a:1"] = stay_silent;
  send();
  network.run_for(20s);
  CHECK(brokers_of_next(4) == "bbbb");
  CHECK(cluster.send_trail() == "a:1 b:1 b:1 b:1 b:1 b:1");
  CHECK(cluster.requests_with(request_code::kMaxOffset).size() == 7);
  cluster.on_any.clear();
  network.run_for(3100ms);
  CHECK(contains(brokers_of_next(4), "a"));
}

TEST_CASE_FIXTURE(Rig, "a key picks the queue that Java's hash selector does") {
  cluster.queue_counts["orders"] = 3;
  // The hash codes are 97, 99162322 and -2147483648.
  const auto queue_for = [&](const char* key) {
    const BrokerQueue queue = send({"orders", "x"}, {.key = key}).queue;
    return queue.broker + std::to_string(queue.queue_id);
  };
  CHECK(queue_for("a") == "a1");
  CHECK(queue_for("hello") == "b1");
  CHECK(queue_for("polygenelubricants") == "a2");
}

TEST_CASE_FIXTURE(Rig, "a queue or broker that the topic lacks is an error, with no try") {
  CHECK(send({"orders", "x", 2}).error == "topic 'orders' has no writable queue 2 on any broker");
  CHECK(send({"orders", "x"}, {"c"}).error == "topic 'orders' has no writable queue on c");
  CHECK(cluster.send_trail().empty());
  CHECK(send({"orders", "x", 1}, {"b"}).queue.broker == "b");
}

TEST_CASE_FIXTURE(Rig, "messages for one queue keep their order through a busy spell") {
  int refusals = 5;
  cluster.on_send["a:1"] = [&](const Frame& request) {
    if (request.body != "1" || refusals-- <= 0) return cluster.store(request);
    return reply_to(request, refusals == 0 ? 1 : 2, refusals == 0 ? "[PC_SYNCHRONIZED]" : "");
  };
  for (const char* body : {"0", "1", "2", "3"}) submit({"orders", body, 0});
  wait(submit({"orders", "other queue", 1}));
  CHECK(network.now() < 10ms);
  wait(results[3]);
  for (int i = 0; i < 4; ++i) CHECK(results[i]->queue_offset.value == i);
  CHECK(results[1]->tries == 6);
  CHECK(network.now() > 1550ms);
  CHECK_FALSE(contains(cluster.send_trail(), "b:1"));
}

TEST_CASE_FIXTURE(Rig, "nothing overtakes a message that failed on its queue") {
  cluster.on_send["a:1"] = answer_with(2);
  submit({"orders", "first", 0});
  const SendResult second = send({"orders", "second", 0});
  CHECK(network.now() <= 3s);
  CHECK(second.status == SendStatus::failed);
  CHECK(second.tries == 0);
  for (const auto& sent : cluster.requests_with(request_code::kSend)) {
    CHECK(sent.frame.body == "first");
  }
}

TEST_CASE_FIXTURE(Rig, "a queue follows its broker to a new master") {
  send({"orders", "x", 0});
  cluster.on_send["a:1"] = [](const Frame&) { return Reaction{.hang_up = true}; };
  cluster.brokers["a"] = "a:2";
  CHECK(send({"orders", "x", 0}).status == SendStatus::ok);
  CHECK(cluster.send_trail() == "a:1 a:1 a:2");
}

TEST_CASE_FIXTURE(Rig, "the accumulator sends on count, size and age, and keeps the order") {
  options.auto_batch = {.enabled = true, .max_messages = 3, .max_bytes = 2000};
  for (int i = 0; i < 4; ++i) submit({"orders", "x", 0});
  submit({"orders", "delayed", 0, {{"DELAY", "1"}}});
  for (int i = 0; i < 2; ++i) submit({"orders", std::string(900, 'x'), 0});
  wait(results.back());
  CHECK(network.now() == 12ms);
  std::string sizes;
  for (const auto& batch : cluster.requests_with(request_code::kSendBatch)) {
    sizes += std::to_string(decode_batch_body(batch.frame.body).size());
  }
  CHECK(sizes == "3111");
  CHECK(cluster.requests_with(request_code::kSend).at(0).frame.body == "delayed");
  for (int i = 0; i < 7; ++i) {
    CHECK(results[i]->queue_offset.value == i);
    CHECK(results[i]->offset_msg_id == "ID" + std::to_string(i));
  }
}

TEST_CASE_FIXTURE(Rig, "cut, oversized and nonsense replies give errors within the budget") {
  const auto error_for = [&](const std::string& bytes, bool hang_up = false) {
    cluster.on_send["a:1"] = [=](const Frame&) { return Reaction{bytes, 1ms, hang_up}; };
    const Millis start = network.now();
    const SendResult result = send({"orders", "x", 0});
    CHECK(network.now() - start <= 3s);
    CHECK(result.unanswered_tries > 0);
    return result.error;
  };
  CHECK(contains(error_for("\0\0\1\0\1\0"s, true), "the connection was closed"));
  CHECK(contains(error_for("\0\0\1\0\1\0"s), "no reply in"));
  CHECK(contains(error_for("\1\0\0\0"s), "a frame claims 16777220 bytes"));
  CHECK(contains(error_for("\xFF\xFF\xFF\xFF"), "a frame claims"));
  CHECK(contains(error_for("\0\0\0\0"s), "a frame claims 4 bytes"));
  CHECK(contains(error_for("HTTP/1.1 400 Bad Request\r\n"), "not RocketMQ's protocol"));
  CHECK(contains(error_for("\0\0\0\4\7\0\0\0"s), "unknown header type 7"));
  CHECK(contains(error_for("\0\0\0\4\1\0\0\x09"s), "truncated"));
  CHECK(contains(error_for("\0\0\0\6\0\0\0\2{}"s), "no 32-bit 'code'"));
  CHECK(contains(error_for(encode_frame({.flag = 1, .opaque = -5}, "")), "no reply in"));

  cluster.on_send["a:1"] = answer_with(0);
  CHECK(contains(send({"orders", "x", 0}).error, "no valid queue offset"));
}

}  // namespace
}  // namespace mqstore::testing
