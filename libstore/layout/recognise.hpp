#pragma once

#include <string>

#include "libstore/io/seam.hpp"

// What a path that a user gave us really is.
namespace mqstore {

/// Absent, empty, or holding only what an interrupted creation leaves.
[[nodiscard]] bool is_vacant(const io::Path& path);

/// A broker makes no log directory until its first message.
[[nodiscard]] bool is_store_without_messages(const io::Path& path);

/// A store with queues. Without a conf, not one whose log seems to lie in it under another name.
[[nodiscard]] bool lacks_only_log(const io::Path& path, bool has_conf);

/// One segment file, or a directory of them.
[[nodiscard]] bool is_log_or_segment(const io::Path& path);

/// Why the path is no store, with the path to use instead if one is near.
[[nodiscard]] std::string explain_why_no_store(const io::Path& path, const io::Path& log_directory);

}  // namespace mqstore
