#pragma once

#include <string>

#include "libstore/log/commit_log.hpp"
#include "mqstore/selection.hpp"

namespace mqstore {

/// Whether the selection names particular messages, so that finding none is a "no".
[[nodiscard]] inline bool is_look_up(const Selection& selection) {
  return !selection.key.empty() || !selection.id.empty() || selection.at;
}

struct Miss {
  std::string why;  ///< Empty if there is no more to say than that nothing matched.
  bool is_damage = false;
};

/// For a selection that found nothing.
[[nodiscard]] Miss explain_miss(const CommitLog& log, const Selection& selection);

/// Says so if the selection starts at a queue offset that has expired; else empty.
[[nodiscard]] std::string explain_late_start(const CommitLog& log, const Selection& selection);

}  // namespace mqstore
