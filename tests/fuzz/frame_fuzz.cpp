#include "formats/frame.hpp"
#include "formats/route.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {
namespace {

void decode_body(std::string_view body) {
  accepts(
      [&] { require(decode_route(body).queues.size() <= kMaxRouteQueues, "a route is bounded"); });
  accepts([&] { (void)decode_cluster_info(body); });
}

void check_round_trip(const Frame& frame) {
  const std::string bytes = encode_frame(frame.header, frame.body);
  std::string_view stream = bytes;
  const auto again = take_frame(stream);
  require(again && stream.empty() && again->body == frame.body &&
              again->header.opaque == frame.header.opaque &&
              again->header.remark == frame.header.remark,
          "a frame survives encoding");
}

}  // namespace

/// The input as a stream of frames from a server, and as the body of a name server's reply.
void test_one(std::string_view input) {
  decode_body(input);
  accepts([&] {
    while (const auto frame = take_frame(input)) {
      check_round_trip(*frame);
      decode_body(frame->body);
    }
  });
}

}  // namespace mqstore::fuzz
