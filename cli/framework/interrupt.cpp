#include "cli/framework/interrupt.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

namespace mqstore::cli {
namespace {

std::atomic<bool> signalled = false;

/// Readable for good once anybody wants the waits to end.
int wake_descriptor() {
  static const int descriptor = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return descriptor;
}

void on_signal(int /*signal*/) {
  const int saved = errno;
  signalled = true;
  wake_waiters();
  errno = saved;
}

bool wait(int descriptor, int timeout_ms) {
  std::array<pollfd, 2> watched{{{wake_descriptor(), POLLIN, 0}, {descriptor, POLLIN, 0}}};
  while (::poll(watched.data(), watched.size(), timeout_ms) < 0 && errno == EINTR) {
  }
  return watched[0].revents == 0;
}

}  // namespace

void catch_interrupts() {
  wake_descriptor();  // Made here, since a handler must not be the first to ask.
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

bool interrupted() { return signalled; }

bool wait_for_input(int descriptor) { return wait(descriptor, -1); }

bool pause_for(std::chrono::milliseconds duration) {
  return wait(-1, static_cast<int>(duration.count()));
}

void wake_waiters() { ::eventfd_write(wake_descriptor(), 1); }

}  // namespace mqstore::cli
