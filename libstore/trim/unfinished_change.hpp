#pragma once

#include "formats/failure.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/journal/incoming.hpp"
#include "libstore/journal/journal.hpp"

namespace mqstore {

/// Throws damaged if a change was interrupted, unless `is_own` says that the caller can finish it.
inline void refuse_other_unfinished_change(const Store& store, bool (*is_own)(const Manifest&)) {
  if (io::is_present(incoming_directory(store))) {
    fail(ErrorKind::damaged, "a resync of {} is unfinished; run it again first",
         store.root().native());
  }
  if (Journal::find_unfinished(store) && !is_own(Journal::open_last(store).value().manifest())) {
    store.refuse_damage("a change to the store, or its undo, was interrupted");
  }
}

}  // namespace mqstore
