#pragma once

#include "libstore/reconcile/reconciliation.hpp"
#include "libstore/verify/broker_version.hpp"

// What a broker loads or needs besides log, queues, index, tables and timers. docs/start-up.md has
// the list.
namespace mqstore {

struct DledgerAudit;

struct OtherFault {
  Finding finding;
  /// Why a broker does not start; empty if it does.
  std::string obstacle;
  BrokerVersion stops_from;  ///< The first release that it stops.
  /// It is an empty file at the end of a chain, which some releases delete.
  bool is_empty_last_file = false;
  std::vector<Path> remove_paths;
  /// These queues must be made again without their ext addresses.
  std::vector<const QueueVerdict*> without_ext;
  std::shared_ptr<const DledgerAudit> dledger;  ///< Set if the fault can be repaired by it.
  std::vector<LogOffset> ends_recovery_at;      ///< Entries that DLedger takes for the log's end.
  bool is_ahead_of_log = false;                 ///< A lost end of the log explains it.
};

/// Ext files, DLedger's own files, compacted logs, the controller's files, RocksDB's folders, and
/// the file system.
[[nodiscard]] std::vector<OtherFault> check_other_files(const Reconciliation& reconciled);

/// Free space, and whether the store's owner can write its files.
void check_file_system(const Reconciliation& reconciled, std::vector<OtherFault>& faults);

}  // namespace mqstore
