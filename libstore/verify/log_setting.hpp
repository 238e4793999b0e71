#pragma once

#include "libstore/verify/survey.hpp"

// Whether the log is where the settings say. A wrong path or a disk that is not mounted looks like
// a lost log, and must not be repaired as one.
namespace mqstore {

[[nodiscard]] std::optional<Finding> find_broken_link(const Store& store);

/// A fault at which nothing may be written.
[[nodiscard]] std::optional<Finding> find_wrong_log_setting(const Survey& survey);

/// The code of the finding that RepairChoices::log_is_gone overrules.
inline constexpr std::string_view kLogAbsent = "log-absent";

/// False if refuse_wrong_log_setting() would not throw. It needs no survey.
[[nodiscard]] bool may_have_wrong_log_setting(const Store& store);

/// Throws if a log directory is wrong, or a disk seems not to be mounted: nothing may then be
/// written. A folder among `sources` is known not to be a part of the log.
void refuse_wrong_log_setting(const Survey& survey, bool log_is_gone = false,
                              std::span<const Path> sources = {});

}  // namespace mqstore
