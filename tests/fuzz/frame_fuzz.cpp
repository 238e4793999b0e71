#include <cstdint>
#include <cstdlib>

#include "formats/frame.hpp"
#include "formats/route.hpp"
#include "mqstore/error.hpp"

namespace {

using namespace mqstore;

template <typename Decode>
void expect_value_or_error(const Decode& decode) {
  try {
    decode();
  } catch (const Error&) {
    // The one way in which a decoder may refuse its input.
  }
}

void decode_body(std::string_view body) {
  expect_value_or_error([&] {
    if (decode_route(body).queues.size() > kMaxRouteQueues) std::abort();
  });
  expect_value_or_error([&] { (void)decode_cluster_info(body); });
}

void check_round_trip(const Frame& frame) {
  const std::string bytes = encode_frame(frame.header, frame.body);
  std::string_view stream = bytes;
  const auto again = take_frame(stream);
  if (!again || !stream.empty() || again->body != frame.body ||
      again->header.opaque != frame.header.opaque || again->header.remark != frame.header.remark) {
    std::abort();
  }
}

}  // namespace

/// The input as a stream of frames from a server, and as the body of a name server's reply.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view stream(reinterpret_cast<const char*>(data), size);
  decode_body(stream);
  expect_value_or_error([&] {
    while (const auto frame = take_frame(stream)) {
      check_round_trip(*frame);
      decode_body(frame->body);
    }
  });
  return 0;
}
