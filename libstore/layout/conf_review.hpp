#pragma once

#include <set>
#include <string>
#include <vector>

#include "libstore/layout/store.hpp"

// What is wrong with a conf, or between it and the files, in sentences that are fit for printing.
// `verify` makes findings of them, and other commands warn.
namespace mqstore {

/// What a broker does not take from the conf, though it starts. `old_size_keys` is for a broker up
/// to 4.5.1, which spells them with one p.
[[nodiscard]] std::vector<std::string> ignored_in(const BrokerConf& conf, bool old_size_keys);

/// Why no broker can work with the conf; empty if one can.
[[nodiscard]] std::string why_unusable(const BrokerConf& conf, bool old_size_keys);

/// The sizes that each kind of file was found to have.
struct FileSizes {
  std::set<std::int64_t> segments, queues, batch_queues, index;
};

/// Looks at a few files of each kind.
[[nodiscard]] FileSizes sample_file_sizes(const Store& store);

/// No file of one kind has the size that the conf gives it.
struct SizeConflict {
  enum class Files { segments, queues, batch_queues, index };
  Files files = Files::segments;
  std::string message, fix;
};

[[nodiscard]] std::vector<SizeConflict> size_conflicts(const BrokerConf& conf, bool old_size_keys,
                                                       const FileSizes& found);

/// Empty unless the conf's storeType puts the queues elsewhere than they are.
[[nodiscard]] std::string queue_store_conflict(const Store& store);

/// Empty unless it is in doubt where topics, groups and offsets are, or the conf puts them
/// elsewhere.
[[nodiscard]] std::string config_store_conflict(const Store& store);

/// The table of the groups' progress, of which enableLmq chooses one.
[[nodiscard]] std::string_view offsets_file_in_use(const Store& store);

/// Empty unless a broker with the conf would load the older of those tables.
[[nodiscard]] std::string offsets_file_conflict(const Store& store);

/// Empty unless the conf switches DLedger on.
[[nodiscard]] Path dledger_directory_in_conf(const Store& store);

/// A log directory that cannot be right, whatever the log and queues hold.
struct WrongLogPath {
  Path path;
  std::string message, fix;
};

[[nodiscard]] std::optional<WrongLogPath> find_wrong_log_path(const Store& store);

/// Says that STORE/commitlog is read in place of the directories that the conf names.
[[nodiscard]] std::string describe_unused_log_paths(const Store& store);

}  // namespace mqstore
