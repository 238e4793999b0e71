#pragma once

#include "libstore/layout/store.hpp"

namespace mqstore {

/// Gives `store` the sizes of the queue and index files of `replica`, where neither a conf nor its
/// own files tell them. Replicas nearly always share these settings, and a broker refuses files of
/// another size than its conf says. The first replica that shows a size decides.
void inherit_file_sizes(Store& store, const Store& replica);

}  // namespace mqstore
