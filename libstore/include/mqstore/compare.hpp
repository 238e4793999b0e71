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

/// Two replicas, over the log that neither has expired.
struct Comparison {
  struct Side {
    LogOffset log_start, log_end;
    std::int64_t damaged_places = 0;
    std::int64_t only_here = 0;           ///< Messages of which the other has no intact copy.
    std::vector<StoredMessage> examples;  ///< The first of those, without their bodies.
  };

  struct OffsetDifference {
    std::string group;
    QueueKey queue;
    std::optional<QueueOffset> a, b;
  };

  /// The one that has every message of the other.
  enum class Trust { either, a, b, neither };

  Side a, b;
  /// The first record that only one of them has in that place.
  std::optional<LogOffset> first_difference;
  /// Messages that both have, but in different places or with different bytes.
  std::int64_t stored_differently = 0;
  std::vector<OffsetDifference> offsets;

  [[nodiscard]] bool identical() const { return overlap() && !first_difference && offsets.empty(); }
  /// False if one log starts after the other has ended, so that nothing could be compared.
  [[nodiscard]] bool overlap() const {
    const LogOffset from = a.log_start > b.log_start ? a.log_start : b.log_start;
    return a.log_start == b.log_start || (from < a.log_end && from < b.log_end);
  }
  [[nodiscard]] Trust trust() const {
    if (!overlap()) return Trust::neither;
    if (a.only_here > 0) return b.only_here > 0 ? Trust::neither : Trust::a;
    return b.only_here > 0 ? Trust::b : Trust::either;
  }
};

/// Each path is a store or a bare commit log. Never writes. Throws Error.
[[nodiscard]] MQSTORE_API Comparison compare_stores(const std::filesystem::path& a,
                                                    const std::filesystem::path& b,
                                                    std::size_t max_examples = 10,
                                                    const StoreOptions& options = {});

}  // namespace mqstore
