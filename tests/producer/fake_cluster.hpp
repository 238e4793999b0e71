#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/frame.hpp"
#include "libstore/producer/network.hpp"

namespace mqstore::testing {

using producer::Millis;

/// What a server does with one request. The default is to stay silent.
struct Reaction {
  std::string bytes;
  Millis delay{1};
  bool hang_up = false;  ///< After the bytes.
};

[[nodiscard]] Reaction reply_to(const Frame& request, std::int32_t code, std::string remark = "",
                                std::string_view body = "");

/// Name servers and brokers, reduced to what a producer sees of them.
struct FakeCluster {
  struct Request {
    std::string address;
    Frame frame;
  };
  using Behaviour = std::function<Reaction(const Frame&)>;

  /// What the server at `address` does: its entry in `on_send` or `on_any`, or else its job.
  Reaction serve(const std::string& address, const Frame& request);
  /// Acknowledges a send with the queue's next offset.
  Reaction store(const Frame& request, std::int32_t code = reply_code::kSuccess);
  [[nodiscard]] std::vector<Request> requests_with(std::int32_t code) const;
  /// The address of every send request so far, space-separated.
  [[nodiscard]] std::string send_trail() const;

  std::map<std::string, std::string> brokers{{"a", "a:1"}, {"b", "b:1"}};
  std::map<std::string, int> queue_counts{{"orders", 2}};
  std::map<std::string, Behaviour> on_send, on_any;
  std::vector<Request> requests;
  std::map<std::string, std::int64_t> next_offsets;
};

/// Time that jumps to the next task, and connections that lead to a FakeCluster.
class FakeNetwork final : public producer::Network {
 public:
  explicit FakeNetwork(FakeCluster& cluster) : cluster_(cluster) {}

  [[nodiscard]] Millis now() const override { return now_; }
  void post(producer::Task task) override { tasks_.emplace(now_, std::move(task)); }
  std::unique_ptr<producer::Timer> after(Millis delay, producer::Task task) override;
  std::unique_ptr<producer::Connection> connect(const producer::Endpoint& endpoint, Security,
                                                producer::Connection::Events events) override;

  void run_for(Millis duration);
  /// Throws if ten minutes pass first.
  void run_until(const std::function<bool()>& done);

  std::set<std::string> refusing;
  std::map<std::string, std::string> web_pages;  ///< The whole response, by address.
  std::vector<std::string> dialled;

 private:
  class Link;

  void run_next();

  FakeCluster& cluster_;
  Millis now_{0};
  std::multimap<Millis, producer::Task> tasks_;
};

}  // namespace mqstore::testing
