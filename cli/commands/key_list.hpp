#pragma once

#include <string>
#include <vector>

namespace mqstore::cli {

/// The keys in a file, or for "-" on standard input: one a line. Throws if there are none.
[[nodiscard]] std::vector<std::string> read_key_list(const std::string& file);

}  // namespace mqstore::cli
