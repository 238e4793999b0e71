#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>

#include "libstore/producer/sender.hpp"

namespace mqstore::producer {

/// A started producer, as other threads see it: it hands requests to the network thread, bounds
/// what is pending, and waits. Producer and replay are both built on it.
class Session {
 public:
  /// Throws bad_input for a bad option, and in_use if the client already has the group.
  explicit Session(ProducerOptions options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// With the name servers and the namespace filled in.
  [[nodiscard]] const ProducerOptions& options() const { return options_; }
  [[nodiscard]] std::string client_id() const;

  /// Waits for room, except on the network thread. `done` runs on the network thread, and must not
  /// throw.
  void submit(SendRequest request, Completion done);
  void flush();
  /// Refuses new requests, waits for the pending ones and unregisters.
  void close();
  /// See Sender::halt. Not after close() has returned.
  void halt() { sender_->halt(); }

  /// Throws bad_input on the network thread, where waiting would never end.
  void check_may_wait() const;

  /// Runs `start(client, done)` on the network thread, and returns what is passed to `done`.
  template <typename Result, typename Start>
  Result await(Start start) {
    check_may_wait();
    const auto promise = std::make_shared<std::promise<Result>>();
    post([&start, promise](Client& client) {
      // A copy, as `start` may still be running when the waiting thread leaves.
      Start(std::move(start))(client,
                              [promise](Result result) { promise->set_value(std::move(result)); });
    });
    return promise->get_future().get();
  }

 private:
  struct SharedClient;

  [[nodiscard]] static std::shared_ptr<SharedClient> share_client(const ClientOptions& options);
  void post(std::function<void(Client&)> task);
  void release(std::size_t messages, std::size_t bytes);

  ProducerOptions options_;
  std::shared_ptr<SharedClient> shared_;
  std::unique_ptr<Sender> sender_;  ///< Made, used and destroyed on the network thread.

  std::mutex mutex_;
  std::condition_variable released_;
  std::size_t pending_messages_ = 0, pending_bytes_ = 0;
  bool closed_ = false;
};

}  // namespace mqstore::producer
