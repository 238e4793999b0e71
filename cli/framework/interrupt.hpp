#pragma once

// For commands that must finish tidily. Without catch_interrupts(), a signal simply ends the
// process, which loses nothing either.
namespace mqstore::cli {

/// From now on the first SIGINT or SIGTERM only sets interrupted(). A second one ends the process.
void catch_interrupts();

[[nodiscard]] bool interrupted();

}  // namespace mqstore::cli
