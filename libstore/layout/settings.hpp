#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/bytes.hpp"
#include "formats/queue_entry.hpp"
#include "libstore/io/seam.hpp"
#include "libstore/layout/broker_conf.hpp"
#include "libstore/layout/config_store.hpp"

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
  /// The conf's log directories, if none holds a segment and STORE/commitlog is read instead.
  std::vector<io::Path> unused_log_directories;
  /// Those lie outside the conf's root, and the conf is not of this host.
  bool is_from_another_host = false;
  /// The segments show that the broker reads the size keys of 4.5.1 and before.
  bool has_old_size_keys = false;

  bool index_enabled = true;
  bool write_property_crc = false, require_property_crc = false;
  bool lmq_enabled = false, multi_dispatch = false;
  /// The queues are in RocksDB alone; or in files, and in RocksDB too.
  bool rocksdb_queues = false, writes_queues_twice = false;
  bool has_separate_queue_database = false;
  static constexpr std::string_view kSeparateQueueDatabase = "consumequeue_rocksdb";
  ConfigStore config_store;

  /// The conf that a broker would run with, for any other key: the one that the user named, else
  /// STORE/mqstore/broker.conf, else an empty one.
  BrokerConf conf;

  /// How far back the recovery of 5.4 and later looks.
  [[nodiscard]] std::size_t most_segments_recovered() const {
    const std::int32_t most = conf.int32("commitLogRecoverMaxNum").value_or(0);
    return most > 0 ? most : 10;
  }
};

/// A key that gives the size of one kind of file.
struct SizeKey {
  [[nodiscard]] std::string_view name_for(bool old) const { return old ? old_name : name; }
  /// Rounded up to whole entries. Nothing unless the conf has a size that can be used.
  [[nodiscard]] std::optional<std::int64_t> bytes_in(const BrokerConf& conf, bool old) const;

  std::string_view name, old_name;
  std::int64_t unit_bytes = 1;
  std::int64_t default_bytes = Settings::kDefaultQueueFileEntries * unit_bytes;
};

inline constexpr SizeKey kSegmentSizeKey{"mappedFileSizeCommitLog", "mapedFileSizeCommitLog", 1,
                                         Settings::kDefaultSegmentBytes};
inline constexpr SizeKey kQueueSizeKey{"mappedFileSizeConsumeQueue", "mapedFileSizeConsumeQueue",
                                       entry_bytes(QueueKind::simple)};
inline constexpr SizeKey kBatchQueueSizeKey{"mapperFileSizeBatchConsumeQueue",
                                            "mapperFileSizeBatchConsumeQueue",
                                            entry_bytes(QueueKind::batch)};

/// Reads STORE/mqstore/broker.conf, then `broker_conf` over it unless that is empty.
/// A value that a broker ignores or cannot use is left out; see conf_review.hpp.
[[nodiscard]] Settings load_settings(const io::Path& store_root, const io::Path& broker_conf,
                                     io::ReadErrors* errors = nullptr);

/// The text of STORE/mqstore/broker.conf: what a later run needs, in a form that a broker reads.
[[nodiscard]] std::string print_settings(const io::Path& store_root, const Settings& settings);

}  // namespace mqstore
