#pragma once

#include <optional>
#include <span>

#include "libstore/journal/journal.hpp"

// A journal that moves files out of the store, into a directory of the operator's choice, under the
// names that StoreParts gives them. If the store's disk has no room for the manifest, that waits in
// the other directory until the files have gone.
namespace mqstore {

/// In this order. None of the names may be taken in `directory`, which is absolute.
void move_out_to(const Store& store, const Path& directory, std::span<const Path> files,
                 std::vector<RepairAction> actions);

/// Finishes a move whose manifest still waits in `directory`, and returns that manifest.
std::optional<Manifest> finish_moving_out(const Store& store, const Path& directory);

}  // namespace mqstore
