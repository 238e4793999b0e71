#pragma once

#include <optional>

#include "formats/queue_entry.hpp"
#include "libstore/log/commit_log.hpp"
#include "libstore/queue/queue_map.hpp"

// STORE/mqstore/closed: records that the whole store was checked when it was last closed, so that
// the next writer need not read the log. It carries a fingerprint of the files' names, sizes and
// times, and is invalid once anything else has changed them. Losing it costs only a scan.
namespace mqstore {

/// Where a queue stands, which is what a writer needs to know.
struct QueueEnd {
  QueueOffset next;
  QueueKind kind = QueueKind::simple;
  bool is_blocked = false;  ///< It cannot take entries. A store with such a queue gets no record.
};

struct StoreEnds {
  LogOffset log_end;
  Timestamp last_store_time = 0;
  QueueMap<QueueEnd> queues;
};

struct CloseRecord {
  StoreEnds ends;
  bool dispatched = false;  ///< Whether queues and index had all records of the log.
};

/// Nothing if there is no record, or it no longer matches the store.
[[nodiscard]] std::optional<CloseRecord> read_close_record(const CommitLog& log);

/// Everything that it describes must be durable already. A reproducible store gets no record,
/// since the fingerprint depends on the times of files.
void write_close_record(const Store& store, const StoreEnds& ends, bool dispatched);

/// Durably. Call it before changing the log.
void withdraw_close_record(const Store& store);

}  // namespace mqstore
