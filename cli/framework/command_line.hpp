#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/framework/command.hpp"

namespace mqstore::cli {

/// Fills the command's members from the arguments that follow its name. Returns the help text
/// instead if that was asked for. Throws bad_input on misuse.
[[nodiscard]] std::optional<std::string> parse_command_line(const CommandInfo& info,
                                                            Command& command,
                                                            std::span<char*> arguments,
                                                            Console& console);

}  // namespace mqstore::cli
