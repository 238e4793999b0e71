#include "tests/producer/fake_cluster.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "formats/batch_body.hpp"

namespace mqstore::testing {
namespace {

using producer::Task;

bool is_send(const Frame& frame) {
  return frame.header.code == request_code::kSend || frame.header.code == request_code::kSendBatch;
}

FrameHeader reply_header(const Frame& request, std::int32_t code) {
  return {.code = code, .flag = FrameHeader::kReplyFlag, .opaque = request.header.opaque};
}

std::string route_body(const std::map<std::string, std::string>& brokers, int queues) {
  std::string broker_datas, queue_datas;
  for (const auto& [name, address] : brokers) {
    const char* comma = broker_datas.empty() ? "" : ",";
    broker_datas +=
        fmt::format(R"({}{{"brokerName":"{}","brokerAddrs":{{0:"{}"}}}})", comma, name, address);
    queue_datas +=
        fmt::format(R"({}{{"brokerName":"{}","perm":6,"writeQueueNums":{}}})", comma, name, queues);
  }
  return fmt::format(R"({{"brokerDatas":[{}],"queueDatas":[{}]}})", broker_datas, queue_datas);
}

struct FakeTimer final : producer::Timer {
  std::shared_ptr<Task> task;
};

}  // namespace

Reaction reply_to(const Frame& request, std::int32_t code, std::string remark,
                  std::string_view body) {
  FrameHeader header = reply_header(request, code);
  header.remark = std::move(remark);
  return {encode_frame(header, body)};
}

Reaction FakeCluster::serve(const std::string& address, const Frame& request) {
  requests.push_back({address, request});
  if (request.header.is_reply() || request.header.is_oneway()) return {};
  if (on_any.contains(address)) return on_any.at(address)(request);
  if (is_send(request)) {
    return on_send.contains(address) ? on_send.at(address)(request) : store(request);
  }
  if (request.header.code != request_code::kRoute) return reply_to(request, reply_code::kSuccess);
  const auto topic = queue_counts.find(std::string(request.header.field("topic")));
  if (topic == queue_counts.end()) return reply_to(request, reply_code::kNoTopic);
  return reply_to(request, reply_code::kSuccess, "", route_body(brokers, topic->second));
}

Reaction FakeCluster::store(const Frame& request, std::int32_t code) {
  const FrameHeader& asked = request.header;
  std::int64_t& next =
      next_offsets[fmt::format("{}/{}/{}", asked.field("b"), asked.field("n"), asked.field("e"))];
  FrameHeader header = reply_header(request, code);
  header.fields = {{"queueOffset", std::to_string(next)}, {"msgId", ""}};
  const std::size_t count = asked.field("m") == "true" ? decode_batch_body(request.body).size() : 1;
  for (std::size_t i = 0; i < count; ++i) {
    header.fields.back().second += fmt::format("{}ID{}", i == 0 ? "" : ",", next++);
  }
  return {encode_frame(header, {})};
}

std::vector<FakeCluster::Request> FakeCluster::requests_with(std::int32_t code) const {
  std::vector<Request> found;
  for (const Request& request : requests) {
    if (request.frame.header.code == code) found.push_back(request);
  }
  return found;
}

std::string FakeCluster::send_trail() const {
  std::string trail;
  for (const Request& request : requests) {
    if (is_send(request.frame)) trail += (trail.empty() ? "" : " ") + request.address;
  }
  return trail;
}

class FakeNetwork::Link final : public producer::Connection {
 public:
  Link(FakeNetwork& network, std::string address, Events events)
      : network_(network),
        address_(std::move(address)),
        state_(std::make_shared<State>(State{std::move(events)})) {
    if (network.refusing.contains(address_)) {
      hang_up(Millis(0), "cannot connect: Connection refused");
    } else {
      later(Millis(0), [state = state_] { state->events.connected(); });
    }
  }
  ~Link() override { state_->open = false; }

  void write(std::string bytes, Task written) override {
    if (written) later(Millis(0), written);
    later(Millis(0), [this, bytes] { react(answer(bytes)); });
  }

 private:
  struct State {
    Events events;
    bool open = true;
  };

  Reaction answer(std::string_view request) {
    if (request.starts_with("GET ")) return {network_.web_pages.at(address_), Millis(1), true};
    return network_.cluster_.serve(address_, take_frame(request).value());
  }

  void react(const Reaction& reaction) {
    // In two pieces, since a socket keeps no frame boundaries.
    const std::size_t half = reaction.bytes.size() / 2;
    for (const std::string& piece : {reaction.bytes.substr(0, half), reaction.bytes.substr(half)}) {
      later(reaction.delay, [state = state_, piece] { state->events.received(piece); });
    }
    if (reaction.hang_up) hang_up(reaction.delay, "the connection was closed");
  }

  void hang_up(Millis delay, const std::string& reason) {
    later(delay, [state = state_, reason] {
      state->open = false;
      state->events.closed(reason);
    });
  }

  void later(Millis delay, const Task& task) {
    network_.tasks_.emplace(network_.now_ + delay, [state = state_, task] {
      if (state->open) task();
    });
  }

  FakeNetwork& network_;
  std::string address_;
  std::shared_ptr<State> state_;
};

std::unique_ptr<producer::Timer> FakeNetwork::after(Millis delay, Task task) {
  auto timer = std::make_unique<FakeTimer>();
  timer->task = std::make_shared<Task>(std::move(task));
  tasks_.emplace(now_ + delay, [wanted = std::weak_ptr(timer->task)] {
    if (const auto run = wanted.lock()) (*run)();
  });
  return timer;
}

std::unique_ptr<producer::Connection> FakeNetwork::connect(const producer::Endpoint& endpoint,
                                                           Security,
                                                           producer::Connection::Events events) {
  dialled.push_back(fmt::format("{}:{}", endpoint.host, endpoint.port));
  return std::make_unique<Link>(*this, dialled.back(), std::move(events));
}

void FakeNetwork::run_next() {
  const auto next = tasks_.extract(tasks_.begin());
  now_ = next.key();
  next.mapped()();
}

void FakeNetwork::run_for(Millis duration) {
  const Millis end = now_ + duration;
  while (!tasks_.empty() && tasks_.begin()->first <= end) run_next();
  now_ = end;
}

void FakeNetwork::run_until(const std::function<bool()>& done) {
  const Millis limit = now_ + std::chrono::minutes(10);
  while (!done()) {
    if (tasks_.empty() || now_ > limit) throw std::runtime_error("the producer hangs");
    run_next();
  }
}

}  // namespace mqstore::testing
