#pragma once

#include <stdexcept>
#include <string>

namespace mqstore {

/// Checks a rule that our own code must keep; never use it on bytes from a disk or a socket. It is
/// checked in every build, and throws so that a writer stops as it would at any other failure.
inline void assert_that(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(std::string("a bug in mqstore; it must hold that ") + rule);
}

}  // namespace mqstore
