#pragma once

#include <span>
#include <string>

#include "cli/text/terminal.hpp"
#include "mqstore/check.hpp"

// What verify, repair and resync print.
namespace mqstore::cli {

/// Files inside `store` are named relative to it.
[[nodiscard]] std::string findings_text(const Terminal& terminal, std::span<const Finding> findings,
                                        const std::filesystem::path& store);
[[nodiscard]] std::string actions_text(const Terminal& terminal,
                                       std::span<const RepairAction> actions,
                                       const std::filesystem::path& store);

[[nodiscard]] std::int64_t count_messages(std::span<const LostMessages> lost);

/// The files and folders that were not checked, or only in part.
[[nodiscard]] std::vector<std::filesystem::path> unchecked_in(const VerifyReport& report);

}  // namespace mqstore::cli
