#pragma once

#include <fmt/core.h>

#include <utility>

#include "mqstore/error.hpp"

namespace mqstore {

/// Throws Error with a formatted message.
template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace mqstore
