#pragma once

#include "libstore/layout/store.hpp"
#include "mqstore/position.hpp"

namespace mqstore {

/// The broker's `checkpoint` file: six 8-byte fields in this order, then zeros.
struct Checkpoint {
  static constexpr std::int64_t kFileBytes = 4096;
  /// After a crash, recovery starts in the newest segment whose first record is at least this much
  /// older than both log_time and queue_time.
  static constexpr Timestamp kRecoveryMarginMs = 3000;

  Timestamp log_time = 0;    ///< Of the last record that was flushed.
  Timestamp queue_time = 0;  ///< Of the last record that is in its queue.
  Timestamp index_time = 0;  ///< After a crash, index files that end later are deleted.
  LogOffset master_flushed;
  LogOffset confirmed;
  LogOffset last_dispatched;  ///< Newer brokers recover from here instead, unless it is 0.

  /// As a clean shutdown leaves it.
  [[nodiscard]] static Checkpoint closed(Timestamp last_store_time, Timestamp index_end_time,
                                         LogOffset log_end) {
    return {.log_time = last_store_time,
            .queue_time = last_store_time,
            .index_time = index_end_time,
            .confirmed = log_end};
  }

  friend bool operator==(const Checkpoint&, const Checkpoint&) = default;
};

/// A missing or short file reads as zeros, as it does for a broker.
[[nodiscard]] Checkpoint read_checkpoint(const Store& store);

/// The whole file.
[[nodiscard]] std::string encode_checkpoint(const Checkpoint& checkpoint);

/// Durable on return. The fields share one sector, so they change together.
void write_checkpoint(const Store& store, const Checkpoint& checkpoint);

/// `abort` tells a starting broker that the store was not closed cleanly.
[[nodiscard]] bool has_abort_marker(const Store& store);
/// Not closed cleanly, and nobody is writing it now.
[[nodiscard]] inline bool has_crashed(const Store& store) {
  return has_abort_marker(store) && !store.is_live();
}
/// Durable on return.
void set_abort_marker(const Store& store, bool present);

}  // namespace mqstore
