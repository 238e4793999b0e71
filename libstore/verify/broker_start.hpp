#pragma once

#include "libstore/verify/broker_version.hpp"
#include "libstore/verify/survey.hpp"

// A model of a broker's start: loading, then recovery, which ends the log at the first record that
// it cannot read and deletes all that follows.
namespace mqstore {

struct Restart {
  RestartForecast forecast;
  /// Records from here on are dispatched to queues that lack them.
  LogOffset dispatches_from = kNoLimit;
  std::uint8_t unreadable = 0;  ///< The traits of records that this broker takes for damage.
};

/// The gravest forecast among `versions`, with only the dispatch that all of them make.
[[nodiscard]] Restart predict_restart(const Survey& survey,
                                      std::span<const BrokerVersion> versions);

/// One release for each way of starting, among those that could have written the store.
[[nodiscard]] std::vector<BrokerVersion> possible_writers(const Survey& survey);

}  // namespace mqstore
