#pragma once

#include <memory>
#include <optional>
#include <span>

#include "formats/filter/tag_filter.hpp"
#include "libstore/log/parallel_scan.hpp"
#include "libstore/search/queue_scope.hpp"

namespace mqstore {

/// The two ways to look at records. Calls come in log order.
class RecordVisitor {
 public:
  virtual ~RecordVisitor() = default;

  /// Looks at every record of the range, and returns where the scan stopped.
  virtual LogOffset scan(LogRange range) = 0;
  /// Looks at the records with these offsets, which ascend.
  virtual void fetch(std::span<const LogOffset> offsets) = 0;
  [[nodiscard]] virtual bool wants_more() const = 0;
  /// Whether it stops after some number of matches.
  [[nodiscard]] virtual bool has_limit() const = 0;
};

/// A way to reach every record that might be wanted. It may offer others too, so it decides only
/// what a search costs: it fetches where queues or index are known to be complete, and scans the
/// rest.
class Locator {
 public:
  virtual ~Locator() = default;

  /// Returns where a scan would go on.
  virtual LogOffset visit(LogRange range, RecordVisitor& visitor) = 0;
};

/// The arguments must outlive the result. `tags`, which may be null, spares reading other tags.
[[nodiscard]] std::unique_ptr<Locator> queue_locator(const CommitLog& log, const QueueScope& scope,
                                                     const TagFilter* tags);

}  // namespace mqstore
