#pragma once

#include "libstore/write/catch_up.hpp"
#include "mqstore/writer.hpp"

// The steps that make a store ready for appending.
namespace mqstore {

/// Throws bad_input unless a broker could use files of these sizes.
void check_file_sizes(std::optional<std::int64_t> segment_bytes,
                      std::optional<std::int64_t> queue_file_entries);

/// Finds the store or the place for one, and refuses what a writer cannot take on.
[[nodiscard]] Store store_for_appending(const Path& path, const WriterOptions& options,
                                        const StoreOptions& store_options);

/// With the lock held: makes a new store's first files, or checks the options against an old one's.
/// Returns whether the store is new.
[[nodiscard]] bool create_or_check_shape(Store& store, const WriterOptions& options);

/// With the lock held: learns where log and queues end, from our record of a clean close or else
/// from the whole log, and recovers from a crash. Changes nothing if it throws damaged.
[[nodiscard]] CaughtUp recover(Store& store, WriteSession& session, bool dispatch);

}  // namespace mqstore
