#pragma once

#include <span>

#include "libstore/inspect/consumption.hpp"
#include "libstore/log/commit_log.hpp"

// Finds the messages that two logs both have, though in different places: after a producer's resend
// to a new master, or in a copy that was made with `dump | append`. Such a copy has compressed its
// bodies again, and has given an id to each record that had none.
namespace mqstore {

/// A message that the other log does not have in the same place.
struct Unmatched {
  enum class Place : std::uint8_t { before_other, within_other, after_other };

  /// Notes what pair_moved() needs.
  void identify(const RecordView& record);

  LogOffset offset;
  Consumption::State state;
  Place place;
  bool has_id = false, is_compressed = false, is_paired = false;
  std::uint64_t identity = 0;
};

struct UnmatchedOfLog {
  const CommitLog& log;
  std::span<Unmatched> messages;  ///< By offset, before and after.
};

/// Sets `is_paired` on both sides of each pair.
void pair_moved(const UnmatchedOfLog& a, const UnmatchedOfLog& b);

}  // namespace mqstore
