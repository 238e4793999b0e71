#pragma once

#include <optional>

#include "libstore/dispatch/dispatcher.hpp"
#include "libstore/index/index_audit.hpp"
#include "libstore/index/index_builder.hpp"

namespace mqstore {

/// Dispatches keys to the index. Entries can only be added at its end, so if it lacks keys before
/// that, or its chains are broken, this stops and asks for a rebuild.
class IndexDispatcher : public Dispatcher {
 public:
  /// For a pass over the whole log, with Treatment::check or extend.
  IndexDispatcher(const Store& store, Treatment treatment);
  /// For adding to an index that is known to be level.
  explicit IndexDispatcher(const Store& store);
  /// For making a new index in `staging`.
  IndexDispatcher(const Store& store, const Path& staging, IndexGeometry geometry);

  void dispatch(const DispatchBatch& batch) override;
  void flush() override;
  void sync() override;
  /// Ends a pass over the whole log.
  void finish(LogOffset log_end);

  [[nodiscard]] bool needs_rebuild() const { return needs_rebuild_; }
  /// Keys that were added or, when checking, would be.
  [[nodiscard]] std::int64_t keys() const { return keys_; }

 private:
  /// The keys of the record that have to be added.
  std::span<const std::int32_t> lacking(const DispatchBatch& batch,
                                        const DispatchBatch::IndexRequest& request);
  void start_adding();

  const Store& store_;
  Treatment treatment_;
  KeyIndex index_;
  std::optional<IndexAudit> audit_;
  std::optional<IndexBuilder> builder_;
  bool needs_rebuild_ = false;
  std::int64_t keys_ = 0;
};

}  // namespace mqstore
