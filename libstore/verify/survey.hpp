#pragma once

#include <memory>

#include "libstore/config/checkpoint.hpp"
#include "libstore/index/index_audit.hpp"
#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/verify/config_audit.hpp"
#include "libstore/verify/file_sets.hpp"

namespace mqstore::check {

struct IndexFacts {
  /// Why its entries were not checked; empty if they were.
  std::string_view unchecked;
  std::optional<IndexAudit::Flaw> flaw;
  std::int64_t records_lacking_keys = 0, repeated_entries = 0;
  LogOffset first_lacking;
};

/// Everything that is known about a store: verify words it, and repair acts on it. It takes one
/// parallel pass over the log, and another whenever a record's label has turned out to be wrong.
/// Never writes. `surveyed` must outlive it.
struct Survey {
  explicit Survey(const Store& surveyed, std::span<const std::string> restore_topics = {});

  [[nodiscard]] std::vector<LostMessages> lost() const;
  /// The segment file that holds `at`, or would if it were there.
  [[nodiscard]] Path file_at(LogOffset at) const;
  /// What is wrong with the checkpoint; empty if nothing is.
  [[nodiscard]] std::string checkpoint_problem() const;

  const Store& store;
  bool is_live;
  bool has_abort;
  Checkpoint checkpoint;
  // Read in this order, so that beside a live broker nothing is ahead of what it describes.
  TopicTable topics;
  std::unique_ptr<QueueTracer> tracer;  ///< Null if the queues are in RocksDB.
  KeyIndex index;
  CommitLog log;

  LogFacts facts;
  Corrections corrections;
  std::int64_t segment_bytes = 0;
  std::vector<QueueVerdict> queues;
  IndexFacts index_facts;
  std::vector<FileFault> file_faults;
  ConfigFacts config;
};

}  // namespace mqstore::check
