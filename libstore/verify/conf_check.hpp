#pragma once

#include "libstore/verify/broker_version.hpp"
#include "libstore/verify/survey.hpp"

// The broker's conf, as one release reads it, held against the files. A wrong setting is not
// damage, so none of these faults has a remedy.
namespace mqstore {

/// What the conf alone does to a start.
struct ConfEffect {
  std::string obstacle;     ///< Why the broker exits; empty if it does not.
  bool misses_log = false;  ///< It starts without the log, or a part, and deletes the entries.
};

[[nodiscard]] ConfEffect effect_of_conf(const Survey& survey, BrokerVersion version);

/// For --preflight, which checks the next start: a broker with this conf would load another store.
/// A full check is often of a copy, so there this is no fault.
[[nodiscard]] std::optional<Finding> find_other_root(const BrokerConf& conf, const Path& root);

}  // namespace mqstore
