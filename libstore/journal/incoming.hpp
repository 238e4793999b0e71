#pragma once

#include "libstore/layout/store.hpp"

// Whole segments wait in STORE/mqstore/repair/incoming/ until a journal renames them into the log.
// Unlike a draft they outlive an interruption, so that a long copy can go on.
namespace mqstore {

/// Where they wait instead, inside a log directory that lies on another disk than the store.
inline constexpr const char* kIncomingInLog = "mqstore-incoming";

/// While it exists, a resync is unfinished.
[[nodiscard]] inline Path incoming_directory(const Store& store) {
  return store.own_path("repair") / "incoming";
}

/// Where the file that is to become `segment` waits.
[[nodiscard]] Path incoming_path(const Store& store, const Path& segment);

/// The path itself if it exists, else the nearest directory above it that does.
[[nodiscard]] Path nearest_present(const Path& path);

/// Durably removes all that waits, and returns whether a resync was unfinished. No unfinished
/// journal may need those files.
bool discard_incoming(const Store& store);

}  // namespace mqstore
