#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "mqstore/producer.hpp"

// The producer's one seam to sockets and time. Everything above it runs on one thread, the
// network thread, and so needs no locks. No callback is ever made from inside the call that asks
// for it.
namespace mqstore::producer {

using Millis = std::chrono::milliseconds;
using Task = std::function<void()>;

struct Endpoint {
  std::string host;
  std::uint16_t port = 0;
};

/// Destroying it cancels the task, which the task itself may do.
class Timer {
 public:
  virtual ~Timer() = default;
};

/// Destroying it closes the socket and ends its callbacks, which a callback may do.
class Connection {
 public:
  struct Events {
    Task connected;
    std::function<void(std::string_view bytes)> received;
    std::function<void(const std::string& reason)> closed;  ///< The last event.
  };

  virtual ~Connection() = default;
  /// May be called before the connection stands. `written` may be empty.
  virtual void write(std::string bytes, Task written) = 0;
};

class Network {
 public:
  enum class Security { plain, as_configured };

  virtual ~Network() = default;
  /// Steady time, from an arbitrary start.
  [[nodiscard]] virtual Millis now() const = 0;
  /// Runs tasks on the network thread in the order given. The only member that other threads may
  /// call.
  virtual void post(Task task) = 0;
  [[nodiscard]] virtual std::unique_ptr<Timer> after(Millis delay, Task task) = 0;
  [[nodiscard]] virtual std::unique_ptr<Connection> connect(const Endpoint& endpoint,
                                                            Security security,
                                                            Connection::Events events) = 0;
};

/// Real sockets, served by a thread that it starts.
class SocketNetwork : public Network {
 public:
  /// Throws bad_input if a TLS file cannot be used.
  [[nodiscard]] static std::unique_ptr<SocketNetwork> start(const TlsOptions& tls);

  /// Ends the thread. Timers and connections may then be destroyed from the caller's.
  virtual void stop() = 0;
  [[nodiscard]] virtual bool on_network_thread() const = 0;
  [[nodiscard]] virtual std::string host_name() const = 0;
};

/// Runs a task again and again, until destroyed.
class PeriodicTimer {
 public:
  PeriodicTimer(Network& network, Millis first, Millis interval, Task task)
      : network_(network), interval_(interval), task_(std::move(task)) {
    arm(first);
  }
  PeriodicTimer(const PeriodicTimer&) = delete;
  PeriodicTimer& operator=(const PeriodicTimer&) = delete;

 private:
  void arm(Millis delay) {
    timer_ = network_.after(delay, [this] {
      arm(interval_);
      task_();
    });
  }

  Network& network_;
  Millis interval_;
  Task task_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace mqstore::producer
