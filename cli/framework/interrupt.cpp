#include "cli/framework/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace mqstore::cli {
namespace {

std::atomic<bool> signalled = false;

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { signalled = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

bool interrupted() { return signalled; }

}  // namespace mqstore::cli
