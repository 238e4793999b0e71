#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/bytes.hpp"
#include "libstore/io/seam.hpp"
#include "libstore/layout/broker_conf.hpp"

namespace mqstore {

/// What broker.conf says about a store. A size that is set here still yields to the files.
struct Settings {
  static constexpr std::int64_t kDefaultSegmentBytes = kGiB;
  static constexpr std::int64_t kDefaultQueueFileEntries = 300'000;

  std::optional<std::int64_t> segment_bytes, queue_file_bytes, batch_queue_file_bytes;
  std::optional<std::int32_t> index_slots, index_entries;
  std::int64_t max_message_bytes = 4 * kMiB;
  std::vector<std::int64_t> delays_ms;  ///< messageDelayLevel; level 1 first.

  /// Already moved under the store where they lay under the conf's storePathRootDir.
  std::vector<io::Path> log_directories, read_only_log_directories;
  std::optional<io::Path> dledger_parent;
  std::string dledger_id;
  /// A log path that belongs to another store than this one; writers refuse it.
  std::optional<io::Path> foreign_log_path;

  bool index_enabled = true;
  bool write_property_crc = false, require_property_crc = false;
  bool lmq_enabled = false;
  bool rocksdb_queues = false;

  /// The conf that a broker would run with, for any other key: the one that the user named, else
  /// STORE/mqstore/broker.conf, else an empty one.
  BrokerConf conf;
};

/// Reads STORE/mqstore/broker.conf, then `broker_conf` over it unless that is empty.
/// Throws bad_input, naming file and key, for a value that cannot be used.
[[nodiscard]] Settings load_settings(const io::Path& store_root, const io::Path& broker_conf);

/// The text of STORE/mqstore/broker.conf: what a later run needs, in a form that a broker reads.
[[nodiscard]] std::string print_settings(const io::Path& store_root, const Settings& settings);

}  // namespace mqstore
