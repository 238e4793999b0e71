#pragma once

#include "libstore/layout/store.hpp"
#include "mqstore/copy.hpp"

namespace mqstore {

/// The text of the copy's mqstore/broker.conf: the source's settings and true sizes, with those
/// that were asked for, and with no path. Throws bad_input or unsupported if no such store can be.
[[nodiscard]] std::string conf_of_copy(const Store& source, const Path& root,
                                       const CopyOptions& options);

/// Durably gives the empty directory that conf and a log directory, and opens it.
[[nodiscard]] Store create_copy(const Store& source, const Path& root, std::string_view conf);

}  // namespace mqstore
