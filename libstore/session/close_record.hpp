#pragma once

#include <optional>

#include "libstore/dispatch/log_pass.hpp"

// STORE/mqstore/closed: our word that we knew the whole store when we last closed it, so that the
// next writer need not read the log. It carries a fingerprint of the files' names, sizes and times,
// and is void once anything else has touched them. Losing it costs only a scan.
namespace mqstore {

struct CloseRecord {
  StoreEnds ends;
  bool dispatched = false;  ///< Whether queues and index were level with the log.
};

/// Nothing if there is no record, or it no longer vouches for the store.
[[nodiscard]] std::optional<CloseRecord> read_close_record(const CommitLog& log);

/// Everything that it describes must be durable already.
void write_close_record(const Store& store, const StoreEnds& ends, bool dispatched);

/// Durably. Call it before changing the log.
void withdraw_close_record(const Store& store);

}  // namespace mqstore
