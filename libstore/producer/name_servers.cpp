#include "libstore/producer/name_servers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace mqstore::producer {
namespace {

constexpr Millis kListRefreshInterval{120'000};

}  // namespace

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
    adopt(parse_name_servers(options.name_servers));
    return;
  }
  address_server_.emplace(network, parse_http_url(options.address_server));
  list_refresh_.emplace(network, kListRefreshInterval, kListRefreshInterval,
                        [this] { fetch_list(kHousekeepingTimeout, [](const std::string&) {}); });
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
                           if (error.empty()) adopt(addresses);
                           done(error);
                         });
}

void NameServers::adopt(std::vector<std::string> addresses) {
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
