#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

namespace mqstore {

/// How to open a store. The callbacks may be called from any thread.
struct StoreOptions {
  /// The broker's broker.conf, for what the files cannot tell. Whatever it leaves open comes from
  /// STORE/mqstore/broker.conf, and then from RocketMQ's defaults.
  std::filesystem::path broker_conf;
  /// Threads for scanning the log; 0 is one per core, at most 8. Results do not depend on it.
  unsigned jobs = 0;
  /// How long a writer waits for another mqstore writer. Nobody waits for a broker.
  std::chrono::milliseconds lock_wait = std::chrono::seconds(60);
  std::function<void(std::string_view text)> on_warning;
  /// Called during long work. Throwing from it abandons that work, and loses nothing.
  std::function<void(std::int64_t done_bytes, std::int64_t total_bytes)> on_progress;
  /// If this is set, reading goes on past what the disk fails to read, and the answer may be
  /// incomplete. It is called once for each such file, from any thread, with a byte offset. Without
  /// it, a failure outside the log is an io Error. Functions that change this store stop at one.
  std::function<void(const std::filesystem::path& file, std::int64_t offset)> on_read_error;
  /// Makes Writer and edit_offsets() reproducible: equal calls then give equal files. They take
  /// this for the present, in milliseconds since 1970, derive ids instead of drawing them, and keep
  /// neither undo data for offsets nor the record of a clean close.
  std::optional<std::int64_t> fixed_time;
};

}  // namespace mqstore
