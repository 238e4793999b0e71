#include <algorithm>
#include <fstream>
#include <iterator>

#include "formats/compression.hpp"
#include "formats/properties.hpp"
#include "libstore/producer/addresses.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/producer/remoting.hpp"
#include "tests/producer/rig.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::testing {
namespace {

using namespace producer;

std::string captured_bytes(const std::string& name) {
  std::ifstream file(testdata("wire/" + name + ".bin"), std::ios::binary);
  REQUIRE(file);
  return {std::istreambuf_iterator<char>(file), {}};
}

Frame decoded(std::string_view bytes) {
  auto frame = take_frame(bytes);
  REQUIRE(frame);
  CHECK(bytes.empty());
  return *frame;
}

Frame captured(const std::string& name) { return decoded(captured_bytes(name)); }

std::string queue_list(std::string_view route_body) {
  std::string list;
  for (const RouteQueue& queue : decode_route(route_body).queues) {
    list += queue.broker + std::to_string(queue.id) + " ";
  }
  return list;
}

TEST_CASE("real replies decode alike in both header encodings") {
  for (const std::string encoding : {"json/", "binary/"}) {
    const FrameHeader sent = captured(encoding + "06-send-single.response").header;
    CHECK(sent.is_reply());
    CHECK(sent.code == 0);
    CHECK(sent.opaque == 14);
    CHECK(sent.version == 409);
    CHECK(sent.field("queueId") == "1");
    CHECK(sent.field("msgId") == "7F00000100002A9F0000000000000000");

    const FrameHeader refused = captured(encoding + "11-send-bad-queue.response").header;
    CHECK(refused.code == 1);
    CHECK(refused.remark.starts_with("request queueId[99] is illegal"));
    CHECK(captured(encoding + "05-route-not-found.response").header.code == reply_code::kNoTopic);

    const Route route = decode_route(captured(encoding + "04-route-found.response").body);
    CHECK(route.queues.size() == 4);
    CHECK(route.master_of("broker-a") == "127.0.0.1:10911");
  }
}

TEST_CASE("a send request has the Java client's bytes, apart from the language") {
  std::string java = captured_bytes("binary/06-send-single.request");
  const Frame frame = decoded(java);
  const SendRequest request{.topic = "orders",
                            .flag = 7,
                            .born_timestamp = 1798198881956,
                            .properties = std::string(frame.header.field("i"))};
  FrameHeader header = request_header(request, "shop-producer", {"broker-a", 1});
  header.opaque = 14;
  java[10] = 1;
  CHECK(encode_frame(header, "hello wire") == java);
}

TEST_CASE("a batch has the Java client's fields and members") {
  const Frame java = captured("json/07-send-batch.request");
  const auto java_members = decode_batch_body(java.body);
  std::vector<Message> messages;
  messages.reserve(java_members.size());
  for (const BatchMember& member : java_members) {
    messages.push_back({.topic = "orders",
                        .body = std::string(member.body),
                        .properties = decode_properties(member.properties),
                        .born_timestamp = 1798198864035});
  }
  const SendRequest batch = make_batch_request(messages, {}, {});
  const FrameHeader header = request_header(batch, "shop-producer", {"broker-a", 2});
  CHECK(header.code == java.header.code);
  for (const auto& field : java.header.fields) {
    CHECK(header.field(field.first) == (field.first == "i" ? field.second + '\2' : field.second));
  }
  const auto members = decode_batch_body(batch.body);
  REQUIRE(members.size() == 3);
  CHECK(members[2].body == "batch body 2");
  CHECK(decode_properties(members[2].properties) == decode_properties(java_members[2].properties));
}

TEST_CASE("a batch shows a sharding key only if every member has it") {
  const auto shown = [](const std::string& first, const std::string& second) {
    std::vector<Message> messages{
        {.topic = "orders", .body = "1", .properties = {{"__SHARDINGKEY", first}}},
        {.topic = "orders", .body = "2", .properties = {{"__SHARDINGKEY", second}}}};
    const SendRequest batch = make_batch_request(messages, {}, {});
    return std::string(find_property(batch.properties, "__SHARDINGKEY"));
  };
  CHECK(shown("a", "a") == "a");
  CHECK(shown("a", "b").empty());
  CHECK(shown("", "b").empty());
}

TEST_CASE("a cut frame is awaited, and a changed one decodes or is refused") {
  for (const std::string encoding : {"json/", "binary/"}) {
    const std::string whole = captured_bytes(encoding + "04-route-found.response");
    std::size_t awaited = 0, refused = 0;
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string_view cut = std::string_view(whole).substr(0, at);
      if (!take_frame(cut) && cut.size() == at) ++awaited;
      std::string changed = whole;
      changed[at] = '\xFF';
      try {
        std::string_view stream = changed;
        if (const auto frame = take_frame(stream)) (void)decode_route(frame->body);
      } catch (const Error&) {
        ++refused;
      }
    }
    CHECK(awaited == whole.size());
    CHECK(refused > whole.size() / 2);
  }
}

TEST_CASE("a route lists writable queues on masters, by broker name") {
  const std::string brokers = R"("brokerDatas":[
      {"brokerName":"b","brokerAddrs":{0:"b:1",1:"b:2"}},{"brokerName":"a","brokerAddrs":{"0":"a:1"}},
      {"brokerName":"replica","brokerAddrs":{1:"r:2"}},{"brokerName":"ro","brokerAddrs":{0:"o:1"}}])";
  CHECK(queue_list("{" + brokers + R"(,"queueDatas":[
      {"brokerName":"b","perm":6,"writeQueueNums":1},{"brokerName":"a","perm":7,"writeQueueNums":2},
      {"brokerName":"replica","perm":6,"writeQueueNums":2},{"brokerName":"ro","perm":4,"writeQueueNums":2},
      {"brokerName":"gone","perm":6,"writeQueueNums":2}]})") == "a0 a1 b0 ");
  CHECK(queue_list("{" + brokers + R"(,"orderTopicConf":"b:2;gone:1"})") == "b0 b1 gone0 ");
  CHECK(queue_list("{" + brokers + R"(,"topicQueueMappingByBroker":{
      "a":{"epoch":1,"currIdMap":{0:0,1:1}},"b":{"epoch":2,"currIdMap":{1:0}}}})") == "a0 b1 ");
  CHECK_THROWS_AS(queue_list("{" + brokers + R"(,"queueDatas":[
      {"brokerName":"a","perm":6,"writeQueueNums":2147483647}]})"),
                  Error);
}

TEST_CASE("a signature is the HMAC-SHA1 of the values in key order, then the body") {
  // The second test case of RFC 2202, spread over the fields.
  FrameHeader header{.fields = {{"b", "want "}, {"a", "ya "}}};
  sign(header, "for nothing?", {"what ", "Jefe", "do "});
  CHECK(header.field("Signature") == "7/zfauXrL6LSdBbV8YTfnCWafHk=");
}

TEST_CASE("making a request clears dangerous flags and compresses from 4 KiB") {
  Message large{.topic = "t", .body = std::string(4096, 'x'), .sys_flag = 0x3E};
  large.properties = {{"__CRC32#", "1"}, {"DELAY", "3"}};
  const SendRequest request = make_request(large, {}, {});
  std::string scratch;
  CHECK(request.sys_flag == 0x303);
  CHECK(plain_body(request.sys_flag, request.body, scratch) == std::string(4096, 'x'));
  CHECK(find_property(request.properties, "__CRC32#").empty());
  CHECK(find_property(request.properties, "DELAY") == "3");
  CHECK(find_property(request.properties, "UNIQ_KEY").size() == 32);

  Message small{"t", std::string(4095, 'x')};
  CHECK(make_request(small, {}, {}).sys_flag == 0);
}

TEST_CASE("messages and batches that no broker should get are refused") {
  const std::vector<Message> bad{{"", "x"},
                                 {"a.b", "x"},
                                 {std::string(128, 't'), "x"},
                                 {"SCHEDULE_TOPIC_XXXX", "x"},
                                 {"%RETRY%g+t", "x"},
                                 {"t", ""},
                                 {"t", std::string(4 * kMiB + 1, 'x')},
                                 {"t", "x", -1},
                                 {"t", "x", 0, {{"k", std::string(32'700, 'v')}}},
                                 {"t", "x", 0, {{"k", "\xFF"}}},
                                 {"t", "x", 0, {{"k", "a\2b"}}}};
  for (Message message : bad) CHECK_THROWS_AS((void)make_request(message, {}, {}), Error);

  const std::vector<std::vector<Message>> bad_batches{
      {},
      {{"t", "x"}, {"u", "x"}},
      {{"t", "x", 0}, {"t", "x", 1}},
      {{"t", "x"}, {"t", "x", std::nullopt, {{"DELAY", "1"}}}},
      {{"t", "x"}, {"t", "x", std::nullopt, {{"WAIT", "false"}}}},
      {{"%RETRY%g", "x"}},
      {{"t", std::string(3 * kMiB, 'x')}, {"t", std::string(kMiB, 'x')}}};
  for (auto batch : bad_batches) CHECK_THROWS_AS((void)make_batch_request(batch, {}, {}), Error);
}

TEST_CASE("a namespace goes before the name, once, and after a retry prefix") {
  CHECK(with_namespace("N", "orders") == "N%orders");
  CHECK(with_namespace("N", "N%orders") == "N%orders");
  CHECK(with_namespace("N", "%RETRY%g") == "%RETRY%N%g");
  CHECK(with_namespace("N", "%DLQ%N%g") == "%DLQ%N%g");
  CHECK(with_namespace("N", "TBW102") == "TBW102");
  CHECK(implied_namespace("http://MQ_INST_1_x.example:80") == "MQ_INST_1_x");
  CHECK(implied_namespace("ns.example:9876").empty());
}

TEST_CASE("address lists are read as operators write them") {
  CHECK(parse_name_servers(" a:1 ; http://b:2;[::1]:3;\r") ==
        std::vector<std::string>{"a:1", "b:2", "[::1]:3"});
  CHECK(parse_endpoint("0:0:0:0:0:0:0:1:10911")->host == "0:0:0:0:0:0:0:1");
  for (const char* list : {"", ";", "a", "a:0", "a:65536", ":1", "a:1,b:2", "a:1 b:2"}) {
    CHECK_THROWS_AS((void)parse_name_servers(list), Error);
  }
  CHECK(parse_http_url("http://web/ns?x=1").endpoint.port == 80);
  for (const char* url : {"web:80/ns", "https://web/", "http://u:p@web/", "http://web/a b"}) {
    CHECK_THROWS_AS((void)parse_http_url(url), Error);
  }
}

}  // namespace
}  // namespace mqstore::testing
