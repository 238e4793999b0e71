#include "libstore/producer/name_servers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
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

constexpr Millis kListRefreshInterval{120'000};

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

struct NameServers::Call {
  FrameHeader request;
  Millis deadline;
  ReplyHandler done;
  std::vector<std::string> untried;  ///< The next one is at the back.
  std::string errors;
};

NameServers::NameServers(Network& network, Remoting& remoting, const ClientOptions& options)
    : network_(network), remoting_(remoting) {
  if (!options.name_servers.empty()) {
    set_addresses(parse_name_servers(options.name_servers));
    return;
  }
  address_server_.emplace(network, parse_http_url(options.address_server));
  list_refresh_.emplace(network, kListRefreshInterval, kListRefreshInterval,
                        [this] { fetch_list(kBackgroundTimeout, [](const std::string&) {}); });
}

void NameServers::call(FrameHeader request, Millis budget, ReplyHandler done) {
  const auto call =
      std::make_shared<Call>(Call{std::move(request), network_.now() + budget, std::move(done)});
  if (!addresses_.empty()) return begin(call);
  fetch_list(budget, [this, call](const std::string& error) {
    if (!error.empty()) return call->done({.error = error});
    begin(call);
  });
}

void NameServers::fetch_list(Millis timeout, std::function<void(const std::string&)> done) {
  address_server_->fetch(timeout,
                         [this, done = std::move(done)](const std::vector<std::string>& addresses,
                                                        const std::string& error) {
                           if (error.empty()) set_addresses(addresses);
                           done(error);
                         });
}

void NameServers::set_addresses(std::vector<std::string> addresses) {
  addresses_ = std::move(addresses);
  std::shuffle(addresses_.begin(), addresses_.end(), std::random_device());
}

void NameServers::begin(const std::shared_ptr<Call>& call) {
  call->untried = addresses_;
  std::partition(call->untried.begin(), call->untried.end(),
                 [&](const std::string& address) { return address != preferred_; });
  ask_next(call);
}

void NameServers::ask_next(const std::shared_ptr<Call>& call) {
  const Millis share = (call->deadline - network_.now()) / std::ssize(call->untried);
  const std::string address = call->untried.back();
  call->untried.pop_back();
  remoting_.call(
      address, call->request, {}, std::max(share, Millis(1)), [this, call, address](Reply reply) {
        if (reply.has_code(reply_code::kSuccess) || reply.has_code(reply_code::kNoTopic)) {
          preferred_ = address;
          return call->done(std::move(reply));
        }
        call->errors += fmt::format("{}name server {}: {}", call->errors.empty() ? "" : "; ",
                                    address, reply.describe());
        if (call->untried.empty()) return call->done({.error = call->errors});
        ask_next(call);
      });
}

}  // namespace mqstore::producer
