#pragma once

#include "cli/framework/options.hpp"
#include "mqstore/queues.hpp"

namespace mqstore::cli {

inline void declare_hot_window(Options& options, HotWindow& window) {
  options.size("--memory", "The broker host's memory (default: this host's)", window.memory_bytes);
  options.number<int>("--ratio", "PERCENT", "accessMessageInMemoryMaxRatio (default 40)",
                      window.ratio_percent, 0, 100);
}

}  // namespace mqstore::cli
