#pragma once

#include <filesystem>

#include "mqstore/producer.hpp"

namespace mqstore::cli {

/// From `file` or, if that is empty, from the environment. No error shows what either holds.
[[nodiscard]] Credentials load_credentials(const std::filesystem::path& file);

}  // namespace mqstore::cli
