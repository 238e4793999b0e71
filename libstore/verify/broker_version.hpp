#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace mqstore {

/// A RocketMQ release, and the ways in which its start differs from that of others.
struct BrokerVersion {
  /// From "5.3.3", or from "4.9" or "5" for the last of a line. Throws bad_input.
  [[nodiscard]] static BrokerVersion parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  friend constexpr auto operator<=>(const BrokerVersion&, const BrokerVersion&) = default;
  [[nodiscard]] bool since(BrokerVersion other) const { return *this >= other; }

  [[nodiscard]] bool is_5x() const { return since({5, 0, 0}); }
  [[nodiscard]] bool reads_ipv6() const { return since({4, 6, 0}); }
  [[nodiscard]] bool reads_v2() const { return since({5, 1, 0}); }
  [[nodiscard]] bool knows_property_crc() const { return since({5, 2, 0}); }
  /// Instead of failing at a file of the wrong size, it goes on without that file and the rest.
  [[nodiscard]] bool loads_what_it_can() const {
    return !since({4, 5, 0}) || *this == BrokerVersion{4, 9, 2};
  }
  [[nodiscard]] bool skips_subdirectories() const { return since({5, 1, 0}); }
  [[nodiscard]] bool deletes_empty_last_file() const { return since({5, 1, 3}); }
  /// After a clean stop it recovers from where the queues end, not from the third-last file.
  [[nodiscard]] bool recovers_from_queues() const { return since({5, 3, 2}); }
  /// It looks back commitLogRecoverMaxNum segments at most.
  [[nodiscard]] bool limits_recovery() const { return since({5, 4, 0}); }
  /// After a crash it dispatches a DLedger log again, and misjudges where that ends.
  [[nodiscard]] bool dispatches_dledger_again() const { return since({5, 2, 0}); }
  /// It does not add again the entries that it has dropped for that reason.
  [[nodiscard]] bool loses_dledger_queue_entries() const {
    return dispatches_dledger_again() && !since({5, 5, 0});
  }
  [[nodiscard]] bool exits_at_empty_queue_file() const { return is_5x() && !since({5, 4, 0}); }
  [[nodiscard]] bool skips_unreadable_timers() const { return since({5, 5, 0}); }
  [[nodiscard]] bool recovers_from_checkpoint_offset() const { return since({5, 5, 0}); }

  int generation = 0, feature = 0, patch = 0;
};

}  // namespace mqstore
