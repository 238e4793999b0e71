#pragma once

#include "libstore/layout/store.hpp"

namespace mqstore {

/// Throws bad_input unless `output` is absent or empty, and lies outside the store.
void check_output(const Store& store, const Path& output);

/// Durably copies a store, with holes, owners and times, but without its undo data. Links are
/// followed, and a log that lies elsewhere is brought inside, so the copy shares nothing with it.
/// What `-c` said goes into the copy's mqstore/broker.conf.
void copy_store(const Store& store, const Path& output);

}  // namespace mqstore
