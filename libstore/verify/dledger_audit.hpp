#pragma once

#include <functional>
#include <map>

#include "libstore/log/dledger_index.hpp"
#include "libstore/reconcile/reconciliation.hpp"

// Holds the headers of DLedger's entries against each other, and its index against them. No CRC
// covers an entry's number or term, so either side may be the damaged one:
//
//   The header                          Its unit                 What is right
//   fits between its neighbours         anything                 the header
//   does not                            says the same            the header; a neighbour is wrong
//   does not                            fits between them        the unit
//   does not, and they have one term    does not fit either      the number between, and that term
//   does not                            does not fit either      unknown
namespace mqstore {

struct DledgerAudit {
  /// The store must have a DLedger log. Never writes.
  explicit DledgerAudit(const Reconciliation& reconciled);

  /// The numbers of the intact entries; -1 if there is none.
  std::int64_t first = -1, last = -1;
  std::int64_t committed = -1;  ///< As recorded.

  /// The entries at which a recovery that reads them ends the log.
  std::vector<LogOffset> breaks;
  std::map<LogOffset, DledgerUnit> right_headers;  ///< Of the entries whose header is wrong.
  /// The first entry that is out of turn for no known reason. Nothing may be repaired then.
  std::optional<LogOffset> out_of_turn;

  std::int64_t wrong_units = 0;
  LogOffset first_wrong, last_wrong;  ///< The entries of those units.
  bool has_index = false;
  bool has_units_beyond = false;   ///< After that of the last entry.
  std::optional<Path> unloadable;  ///< A file of the index that keeps a broker from starting.
};

/// Visits the entries that start in `range`, outside damage. It must begin at an entry or segment.
void for_each_dledger_entry(const Reconciliation& reconciled, LogRange range,
                            const std::function<void(const DledgerUnit&)>& visit);

}  // namespace mqstore
