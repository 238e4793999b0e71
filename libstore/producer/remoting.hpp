#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/frame.hpp"
#include "libstore/producer/network.hpp"
#include "mqstore/producer.hpp"

namespace mqstore::producer {

/// Adds the fields that ACL 1.0 and 2.0 check. No field may change afterwards.
void sign(FrameHeader& header, std::string_view body, const Credentials& credentials);

/// How a request ended.
struct Reply {
  std::optional<Frame> frame;  ///< For a oneway request, an empty success once it is written.
  std::string error;           ///< Without a frame: why.
  bool maybe_arrived = false;  ///< Without a frame: whether the server may have acted on it.

  [[nodiscard]] bool has_code(std::int32_t code) const {
    return frame && frame->header.code == code;
  }
  /// The error, or the server's code and remark. Safe to print.
  [[nodiscard]] std::string describe() const;
};

using ReplyHandler = std::function<void(Reply)>;

/// Requests and their replies, over one connection for each server.
class Remoting {
 public:
  Remoting(Network& network, Credentials credentials);
  ~Remoting();

  /// Calls `done` exactly once, later, and within `timeout`. `body` is copied before it returns.
  void call(const std::string& address, FrameHeader header, std::string_view body, Millis timeout,
            ReplyHandler done);

 private:
  struct Channel;
  using ChannelPtr = std::shared_ptr<Channel>;

  ChannelPtr open(const std::string& address, const Endpoint& endpoint);
  void receive(const ChannelPtr& channel, std::string_view bytes);
  void dispatch(const ChannelPtr& channel, Frame frame);
  void expire(const ChannelPtr& channel, std::int32_t opaque, Millis timeout);
  void finish(const ChannelPtr& channel, std::int32_t opaque, Reply reply);
  void retire(const ChannelPtr& channel);
  void abort(const ChannelPtr& channel, const std::string& reason);
  void hide_secrets(std::string& text) const;

  Network& network_;
  Credentials credentials_;
  std::map<std::string, ChannelPtr, std::less<>> current_;
  /// They take no new requests, and close with their last reply.
  std::vector<ChannelPtr> retired_;
  std::uint32_t next_opaque_ = 0;
};

}  // namespace mqstore::producer
