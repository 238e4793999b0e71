#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/message.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

/// Two replicas: all of both logs, and the committed offsets.
struct Comparison {
  /// Where a store's committed offsets came from, or why there are none.
  enum class OffsetTable { file, backup, absent, unreadable, rocksdb, bare_log };

  struct Side {
    LogOffset log_start, log_end;
    std::int64_t damaged_places = 0;
    std::int64_t only_here = 0;           ///< Messages of which the other has no intact copy.
    std::vector<StoredMessage> examples;  ///< The first of those, without their bodies.

    /// Of `only_here`, those before the other log's start, and those after `fork_offset`. With no
    /// fork, `after_other` are past the other log's end. The other has lost the rest.
    std::int64_t before_other = 0, after_other = 0, forked = 0;
    /// Of `only_here`, those that a group has yet to consume, by this store's committed offsets,
    /// or by the other's if it has none. The next two are among them.
    std::int64_t unconsumed = 0;
    std::int64_t waiting = 0;        ///< Delayed, timer and half messages that are still parked.
    std::int64_t without_group = 0;  ///< In topics for which no group has committed an offset.
    std::int64_t unconsumed_before_other = 0;

    OffsetTable offset_table = OffsetTable::file;
    bool is_live = false;  ///< It may have changed while it was read.
    bool has_read_errors = false;
    /// Shown by the newer epoch or term, the other's own conf, or times. False for both if unknown.
    bool is_master = false;
    /// DLedger: where the entries end that are recorded as committed, and the messages after that.
    std::optional<LogOffset> committed_end;
    std::int64_t uncommitted = 0;
    /// Controller mode: the files go on past `log_end`, with what the broker has cut off.
    bool has_leftovers = false;
    /// Whole messages that neither log has, and that lie in a misnamed file or among damage here.
    std::int64_t misplaced = 0;
    /// Its queues name messages past the end of both logs.
    bool has_queues_ahead = false;
    /// Records that it has erased and the other still has. They are not in the other's `only_here`.
    std::int64_t erased = 0;

    [[nodiscard]] bool is_sound() const {
      return damaged_places == 0 && misplaced == 0 && !has_read_errors &&
             offset_table != OffsetTable::unreadable;
    }
  };

  struct OffsetDifference {
    std::string group;
    QueueKey queue;
    std::optional<QueueOffset> a, b;
  };

  /// The one that is sound, and has every message of the other.
  enum class Trust { either, a, b, neither };
  enum class Replication { plain, controller, dledger };

  Side a, b;
  /// From the later start on: the first record that only one of them has in that place.
  std::optional<LogOffset> first_difference;
  /// Messages that both have, but in different places or with different bytes.
  std::int64_t stored_differently = 0;
  std::vector<OffsetDifference> offsets;

  Replication replication = Replication::plain;
  /// From where they have different histories.
  std::optional<LogOffset> fork_offset;
  /// Side::is_master rests only on whose messages past the fork were stored later.
  bool master_is_by_time = false;
  /// Controller mode: up to where the epochs give them one history. Nothing if they share none.
  std::optional<LogOffset> common_point;
  /// Places where they have one history and different bytes, and no CRC tells which are right.
  std::int64_t disputed_places = 0;
  std::optional<LogOffset> first_disputed;
  /// Places that one has lost, and where the other has no message either.
  std::int64_t lost_in_both = 0;
  /// Too many messages differ to seek them all elsewhere in the other log. So `only_here` may count
  /// some that both have.
  bool is_pairing_incomplete = false;

  /// Offsets count only where both tables could be read; see Side::offset_table.
  [[nodiscard]] bool identical() const {
    return a.log_start == b.log_start && !first_difference && offsets.empty() && a.is_sound() &&
           b.is_sound();
  }
  /// False if one log starts after the other has ended, so that no place could be compared.
  [[nodiscard]] bool overlap() const {
    const LogOffset from = a.log_start > b.log_start ? a.log_start : b.log_start;
    return a.log_start == b.log_start || (from < a.log_end && from < b.log_end);
  }
  [[nodiscard]] Trust trust() const {
    if (disputed_places > 0 || a.misplaced + b.misplaced > 0) return Trust::neither;
    const bool trusts_b = b.is_sound() && a.only_here == 0;
    if (a.is_sound() && b.only_here == 0) return trusts_b ? Trust::either : Trust::a;
    return trusts_b ? Trust::b : Trust::neither;
  }
};

/// Each path is a store or a bare commit log. Never writes. Throws Error.
[[nodiscard]] MQSTORE_API Comparison compare_stores(const std::filesystem::path& a,
                                                    const std::filesystem::path& b,
                                                    std::size_t max_examples = 10,
                                                    const StoreOptions& options = {});

}  // namespace mqstore
