#pragma once

#include "libstore/index/index_builder.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/reconcile/dispatch_batch.hpp"

namespace mqstore {

/// Adds the keys of each batch at the end of an index.
class IndexDispatcher {
 public:
  /// Makes a new index in `directory`, or goes on from the `newest` file there.
  IndexDispatcher(const Path& directory, IndexGeometry geometry, const IndexFile* newest = nullptr)
      : builder_(directory, geometry, newest) {}
  /// Goes on with the store's index, which must be sound.
  IndexDispatcher(const Store& store, const KeyIndex& index)
      : builder_(store.index_directory(), index.require_geometry(),
                 index.files().empty() ? nullptr : &index.files().back(),
                 store.options().fixed_time) {}

  /// Takes only these records, and not the first `keys_present` keys of the first of them.
  void limit(LogRange records, std::size_t keys_present = 0) {
    records_ = records;
    keys_present_ = keys_present;
  }
  void dispatch(const DispatchBatch& batch);
  /// Makes what was dispatched visible to readers.
  void flush() { builder_.flush(); }
  void sync() { builder_.sync(); }

  [[nodiscard]] std::int64_t keys() const { return keys_; }

 private:
  IndexBuilder builder_;
  LogRange records_;
  std::size_t keys_present_ = 0;
  std::int64_t keys_ = 0;
};

}  // namespace mqstore
