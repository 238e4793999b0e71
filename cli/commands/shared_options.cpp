#include "cli/commands/shared_options.hpp"

namespace mqstore::cli {

void declare_hot_window(Options& options, HotWindow& window) {
  options.size("--memory", "The broker host's memory (default: this host's)", window.memory_bytes);
  options.number<int>("--ratio", "PERCENT", "accessMessageInMemoryMaxRatio (default 40)",
                      window.ratio_percent, 0, 100);
}

void declare_index_shape(Options& options, IndexShape& shape) {
  options.number<std::int32_t>("--index-slots", "N", "Slots in an IndexFile (maxHashSlotNum)",
                               shape.slots, 1);
  options.number<std::int32_t>("--index-entries", "N", "Entries in an IndexFile (maxIndexNum)",
                               shape.entries, 2);
}

}  // namespace mqstore::cli
