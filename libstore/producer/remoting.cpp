#include "libstore/producer/remoting.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <utility>

#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/producer/addresses.hpp"

namespace mqstore::producer {
namespace {

constexpr std::size_t kShownRemarkBytes = 400;

}  // namespace

void sign(FrameHeader& header, std::string_view body, const Credentials& credentials) {
  header.fields.emplace_back("AccessKey", credentials.access_key);
  header.fields.emplace_back("SecurityToken", credentials.security_token);
  std::sort(header.fields.begin(), header.fields.end());
  std::string content;
  for (const auto& field : header.fields) content += field.second;
  content += body;

  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  HMAC(EVP_sha1(), credentials.secret_key.data(), static_cast<int>(credentials.secret_key.size()),
       reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest.data(),
       nullptr);
  std::array<unsigned char, 2 * SHA_DIGEST_LENGTH> base64{};
  const int length = EVP_EncodeBlock(base64.data(), digest.data(), SHA_DIGEST_LENGTH);
  header.fields.emplace_back("Signature", std::string(base64.begin(), base64.begin() + length));
}

struct Remoting::Channel {
  struct Request {
    ReplyHandler done;
    std::unique_ptr<Timer> timeout;
    std::uint64_t frames_before = 0;
  };

  std::string address;
  std::unique_ptr<Connection> connection;
  std::map<std::int32_t, Request> requests;
  std::string input;
  std::uint64_t frames_received = 0;
  bool connected = false, retired = false;
};

std::string Reply::describe() const {
  if (!frame) return error;
  // Later lines are a stack trace or a link to the FAQ.
  std::string_view remark = std::string_view(frame->header.remark).substr(0, kShownRemarkBytes);
  remark = trim(take_until(remark, '\n'));
  return fmt::format("code {}{}{}", frame->header.code, remark.empty() ? "" : ": ",
                     printable(remark));
}

Remoting::Remoting(Network& network, Credentials credentials)
    : network_(network), credentials_(std::move(credentials)) {}

Remoting::~Remoting() = default;

void Remoting::call(const std::string& address, FrameHeader header, std::string_view body,
                    Millis timeout, ReplyHandler done) {
  auto found = current_.find(address);
  if (found == current_.end()) {
    const auto endpoint = parse_endpoint(address);
    if (!endpoint) {
      return network_.post([address, done = std::move(done)] {
        done({.error = fmt::format("'{}' is not a HOST:PORT address", printable(address))});
      });
    }
    found = current_.emplace(address, open(address, *endpoint)).first;
  }
  Channel& channel = *found->second;
  const std::weak_ptr weak = found->second;  // The channel owns whatever holds this.

  const auto opaque = header.opaque = static_cast<std::int32_t>(next_opaque_++);
  if (!credentials_.access_key.empty()) sign(header, body, credentials_);
  auto timer = network_.after(
      timeout, [this, weak, opaque, timeout] { expire(weak.lock(), opaque, timeout); });
  channel.requests[opaque] = {std::move(done), std::move(timer), channel.frames_received};
  Task written;
  if (header.is_oneway()) {
    written = [this, weak, opaque] { finish(weak.lock(), opaque, {.frame = Frame{}}); };
  }
  channel.connection->write(encode_frame(header, body), std::move(written));
}

Remoting::ChannelPtr Remoting::open(const std::string& address, const Endpoint& endpoint) {
  auto channel = std::make_shared<Channel>();
  const std::weak_ptr weak = channel;
  channel->address = address;
  channel->connection = network_.connect(
      endpoint, Network::Security::as_configured,
      {.connected = [weak] { weak.lock()->connected = true; },
       .received = [this, weak](std::string_view bytes) { receive(weak.lock(), bytes); },
       .closed = [this, weak](const std::string& reason) { abort(weak.lock(), reason); }});
  return channel;
}

void Remoting::receive(const ChannelPtr& channel, std::string_view bytes) {
  channel->input += bytes;
  std::string_view unread = channel->input;
  while (true) {
    std::optional<Frame> frame;
    try {
      frame = take_frame(unread);
    } catch (const Error& error) {
      return abort(channel, fmt::format("its reply is not RocketMQ's protocol ({})", error.what()));
    }
    if (!frame) break;
    dispatch(channel, std::move(*frame));
  }
  channel->input.erase(0, channel->input.size() - unread.size());
}

void Remoting::dispatch(const ChannelPtr& channel, Frame frame) {
  ++channel->frames_received;
  const std::int32_t opaque = frame.header.opaque;
  if (frame.header.is_reply()) {
    if (frame.header.code == reply_code::kGoAway) retire(channel);
    hide_secrets(frame.header.remark);
    finish(channel, opaque, {.frame = std::move(frame)});
  } else if (!frame.header.is_oneway()) {
    // Brokers ask things of consumers and transactional producers, and we are neither.
    const FrameHeader refusal{
        .code = reply_code::kNotSupported, .flag = FrameHeader::kReplyFlag, .opaque = opaque};
    channel->connection->write(encode_frame(refusal, {}), {});
  }
}

void Remoting::expire(const ChannelPtr& channel, std::int32_t opaque, Millis timeout) {
  // A silent connection may be dead, but closing it would also cut off more patient requests.
  if (channel->requests.at(opaque).frames_before == channel->frames_received) retire(channel);
  const std::string error =
      fmt::format("no {} in {} ms", channel->connected ? "reply" : "connection", timeout.count());
  // While others wait, the connection may yet come up and deliver this request with theirs.
  const bool maybe_arrived = channel->connected || channel->requests.size() > 1;
  finish(channel, opaque, {.error = error, .maybe_arrived = maybe_arrived});
}

void Remoting::finish(const ChannelPtr& channel, std::int32_t opaque, Reply reply) {
  const auto request = channel->requests.extract(opaque);
  if (channel->retired && channel->requests.empty()) std::erase(retired_, channel);
  if (!request.empty()) request.mapped().done(std::move(reply));
}

void Remoting::retire(const ChannelPtr& channel) {
  if (std::exchange(channel->retired, true)) return;
  retired_.push_back(channel);
  current_.erase(channel->address);
}

void Remoting::abort(const ChannelPtr& channel, const std::string& reason) {
  retire(channel);
  std::erase(retired_, channel);
  const bool never_answered = channel->connected && channel->frames_received == 0;
  const std::string error =
      never_answered ? reason + "; check the port, and whether it needs TLS" : reason;
  for (const auto& entry : std::exchange(channel->requests, {})) {
    entry.second.done({.error = error, .maybe_arrived = channel->connected});
  }
}

void Remoting::hide_secrets(std::string& text) const {
  for (const std::string* secret : {&credentials_.secret_key, &credentials_.security_token}) {
    if (secret->empty()) continue;
    for (std::size_t at = 0; (at = text.find(*secret, at)) != std::string::npos;
         at += secret->size()) {
      text.replace(at, secret->size(), secret->size(), '*');
    }
  }
}

}  // namespace mqstore::producer
