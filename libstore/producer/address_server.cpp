#include "libstore/producer/address_server.hpp"

#include <utility>

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::producer {
namespace {

constexpr std::size_t kMaxResponseBytes = 64 * kKiB, kShownStatusBytes = 80;

std::vector<std::string> parse_response(std::string_view response) {
  constexpr std::string_view kEndOfHeaders = "\r\n\r\n";
  const std::size_t headers_end = response.find(kEndOfHeaders);
  if (!response.starts_with("HTTP/") || headers_end == std::string_view::npos) {
    fail(ErrorKind::send_failed, "its reply is not HTTP");
  }
  std::string_view status = response.substr(0, response.find('\r'));
  status.remove_prefix(status.find(' ') + 1);
  if (!status.starts_with("200")) {
    fail(ErrorKind::send_failed, "it answered {}", printable(status.substr(0, kShownStatusBytes)));
  }
  std::string_view body = response.substr(headers_end + kEndOfHeaders.size());
  if (body.starts_with(kByteOrderMark)) body.remove_prefix(kByteOrderMark.size());
  body = trim(body);
  return parse_name_servers(take_until(body, '\n'));
}

}  // namespace

void AddressServer::fetch(Millis timeout, Handler done) {
  waiting_.push_back(std::move(done));
  if (connection_) return;
  response_.clear();
  timeout_ = network_.after(
      timeout, [this, timeout] { finish(fmt::format("no reply in {} ms", timeout.count())); });
  connection_ = network_.connect(
      url_.endpoint, Network::Security::plain,
      {.connected = [] {},
       .received = [this](std::string_view bytes) { receive(bytes); },
       .closed = [this](const std::string& reason) { finish(response_.empty() ? reason : ""); }});
  // Version 1.0 rules out chunks, and makes the server close the connection after the body.
  connection_->write(fmt::format("GET {} HTTP/1.0\r\nHost: {}\r\n\r\n", url_.path, url_.authority),
                     {});
}

void AddressServer::receive(std::string_view bytes) {
  response_ += bytes;
  if (response_.size() > kMaxResponseBytes) {
    finish(fmt::format("its reply has more than {} bytes", kMaxResponseBytes));
  }
}

void AddressServer::finish(std::string error) {
  connection_.reset();
  timeout_.reset();
  std::vector<std::string> addresses;
  try {
    if (error.empty()) addresses = parse_response(response_);
  } catch (const Error& refusal) {
    error = refusal.what();
  }
  if (!error.empty()) error = fmt::format("address server {}: {}", url_.authority, error);
  for (const Handler& done : std::exchange(waiting_, {})) done(addresses, error);
}

}  // namespace mqstore::producer
