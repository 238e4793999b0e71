#pragma once

#include <string>
#include <string_view>

namespace mqstore {

/// A path as one word of a command line. It is never taken for an option, and is safe to print.
[[nodiscard]] std::string shell_word(std::string_view path);

}  // namespace mqstore
