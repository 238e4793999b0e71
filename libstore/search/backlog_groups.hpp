#pragma once

#include <set>
#include <string>

#include "formats/failure.hpp"
#include "mqstore/selection.hpp"

namespace mqstore {

/// The groups whose backlogs are selected; empty if none is.
[[nodiscard]] inline std::set<std::string> backlog_groups(const Selection& selection) {
  std::set<std::string> groups(selection.also_unconsumed_by.begin(),
                               selection.also_unconsumed_by.end());
  if (!selection.unconsumed_by.empty()) {
    groups.insert(selection.unconsumed_by);
  } else if (!groups.empty()) {
    fail(ErrorKind::bad_input, "also_unconsumed_by needs a first group in unconsumed_by");
  }
  return groups;
}

}  // namespace mqstore
