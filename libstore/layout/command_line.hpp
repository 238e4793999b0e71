#pragma once

#include <string>
#include <string_view>

#include "libstore/layout/store.hpp"

namespace mqstore {

/// A command to suggest, ready for a shell. It repeats `-c`, without which it might see other
/// files.
[[nodiscard]] std::string command_for(const Store& store, std::string_view name,
                                      std::string_view options = {});

}  // namespace mqstore
