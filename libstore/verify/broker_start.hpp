#pragma once

#include "libstore/verify/broker_version.hpp"
#include "libstore/verify/other_files.hpp"
#include "libstore/verify/survey.hpp"

// A model of a broker's start: loading, then recovery, which ends the log at the first record that
// it cannot read and deletes all that follows.
namespace mqstore {

struct Restart {
  RestartForecast forecast;
  /// Records from here on are dispatched to queues that lack them.
  LogOffset dispatches_from = kNoLimit;
  std::uint8_t unreadable = 0;      ///< The traits of records that this broker takes for damage.
  LogOffset first_read = kNoLimit;  ///< Where it begins to read the log.
  std::optional<LogOffset> lacks_dup_info;  ///< The record at which it stops for that reason.
  bool has_bad_checkpoint_offset = false;
};

/// The gravest forecast among `versions`, with only the dispatch that all of them make.
/// Without any, it is among those that could have written the store.
[[nodiscard]] Restart predict_restart(const Survey& survey, std::span<const BrokerVersion> versions,
                                      std::span<const OtherFault> other_faults);

/// One release for each way of starting, among those that could have written the store. Before the
/// log has been read, 5.x cannot be ruled out.
[[nodiscard]] std::vector<BrokerVersion> possible_writers(const Store& store,
                                                          const LogFacts* facts = nullptr);

}  // namespace mqstore
