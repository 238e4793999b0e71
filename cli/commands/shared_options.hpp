#pragma once

#include "cli/framework/command.hpp"
#include "mqstore/queues.hpp"
#include "mqstore/reput.hpp"

// Options that several commands have in common.
namespace mqstore::cli {

void declare_hot_window(Options& options, HotWindow& window);
void declare_index_shape(Options& options, IndexShape& shape);

}  // namespace mqstore::cli
