#pragma once

#include "libstore/layout/settings.hpp"

namespace mqstore {

/// Works out whether the queues are in files, in RocksDB or in both, from the files and from the
/// conf, which `settings` holds. `is_conf_given` says that the user named that conf.
void find_queue_store(const io::Path& store_root, bool is_conf_given, Settings& settings);

}  // namespace mqstore
