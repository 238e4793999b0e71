#pragma once

#include <chrono>

// For commands that must finish tidily. Without catch_interrupts(), a signal simply ends the
// process, which loses nothing either.
namespace mqstore::cli {

/// From now on the first SIGINT or SIGTERM only sets interrupted(). A second one ends the process.
void catch_interrupts();

[[nodiscard]] bool interrupted();

/// Waits until `descriptor` has input or has ended. False if a signal or wake_waiters() came first.
[[nodiscard]] bool wait_for_input(int descriptor);

/// False if a signal or wake_waiters() cut the pause short.
bool pause_for(std::chrono::milliseconds duration);

/// Ends every wait, now and later.
void wake_waiters();

}  // namespace mqstore::cli
