#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/index_layout.hpp"
#include "libstore/dispatch/queue_dispatcher.hpp"

namespace mqstore {

struct PassPlan {
  Treatment queues = Treatment::skip, index = Treatment::skip;
  DispatchScope scope;
  std::optional<IndexGeometry> new_geometry;  ///< For a rebuilt index; absent keeps the old one.
};

/// Where a queue stands, which is what a writer needs to know.
struct QueueEnd {
  QueueOffset next;
  QueueKind kind = QueueKind::simple;
};

/// Where a store stands.
struct StoreEnds {
  LogOffset log_end;
  Timestamp last_store_time = 0;
  QueueMap<QueueEnd> queues;
};

struct PassOutcome {
  StoreEnds ends;
  std::optional<Damage> torn_tail;
  std::int64_t scanned = 0;
  /// What was done, or with Treatment::check what is left to do.
  std::int64_t dispatched = 0, keys = 0, stale_entries = 0;
  bool index_needed_rebuild = false;
  std::optional<LogOffset> first_lacking;

  std::vector<std::string> queue_problems;
  std::set<std::string> unlisted_topics;
  bool changed_files = false;
  /// Whether every queue, and the index, is now known to hold all that the log has.
  bool queues_level = false, index_level = false;
};

/// Scans the whole log once and treats queues and index as planned; an index that turns out to
/// need a rebuild takes a second scan. The caller holds the dispatch lock, unless only checking.
///
/// Throws damaged at anything worse than a torn tail. What was added in place by then is right and
/// stays, and what was being rebuilt is dropped. Never changes the log.
[[nodiscard]] PassOutcome pass_over_log(const Store& store, const PassPlan& plan);

/// Throws damaged, naming `repair`.
[[noreturn]] void refuse_damage(const std::string& what, const Store& store);

}  // namespace mqstore
