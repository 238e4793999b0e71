#pragma once

#include <string_view>

#include "libstore/layout/broker_conf.hpp"

namespace mqstore {

/// Where a broker keeps topics, groups and consumer offsets. Its other tables are always files.
struct ConfigStore {
  enum class Kind {
    files,
    v1,         ///< A RocksDB database for each table. It comes with storeType=defaultRocksDB.
    v1_single,  ///< The same rows in one database.
    v2,         ///< One database, with configManagerVersion=v2.
  };

  /// From what is in the folder `config`, and from the conf where that leaves a choice.
  /// `is_conf_given` says that the user named that conf.
  [[nodiscard]] static ConfigStore find(const io::Path& config, const BrokerConf& conf = {},
                                        bool is_conf_given = false,
                                        bool has_rocksdb_queues = false);

  /// The folder in config/ of the database that has this JSON table. Empty if it is a file.
  [[nodiscard]] std::string_view database_of(std::string_view table) const;

  Kind kind = Kind::files;
  /// The tables are there in several forms, and only the times of files speak for this one.
  bool is_guessed = false;
};

}  // namespace mqstore
