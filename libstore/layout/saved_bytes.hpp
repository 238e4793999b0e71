#pragma once

#include <string_view>

#include "libstore/io/file.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

/// Durably copies bytes that are about to be overwritten to STORE/mqstore/saved/v1-LABEL-TIME, as
/// they are, and returns that path. Holes stay holes.
Path save_bytes(const Store& store, const io::File& from, io::Extent range, std::string_view label);

}  // namespace mqstore
