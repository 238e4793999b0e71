#pragma once

#include <string>

#include "libstore/log/commit_log.hpp"
#include "mqstore/selection.hpp"

// For a selection that has found nothing. Each searches again, and is empty if it learns nothing.
namespace mqstore {

/// Where the key or id is, if only the other conditions have left it out.
[[nodiscard]] std::string say_where_key_is(const CommitLog& log, const Selection& selection);

/// What a sample of the messages suggests is wrong with the tags, the filter or the pattern.
[[nodiscard]] std::string guess_at_mistake(const CommitLog& log, const Selection& selection);

}  // namespace mqstore
