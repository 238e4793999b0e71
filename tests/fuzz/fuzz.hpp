#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "mqstore/error.hpp"

namespace mqstore::fuzz {

/// Each target defines this. It must return, whatever the bytes.
void test_one(std::string_view input);

/// Aborts unless `holds`, which is how a target reports a finding.
void require(bool holds, const char* what);

/// Whether `decode` took its input. Error is the one way in which a decoder may refuse.
template <typename Decode>
bool accepts(const Decode& decode) {
  try {
    decode();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Removes the first byte of the input, for choosing among a target's variants. 0 if there is none.
std::uint8_t take_choice(std::string_view& input);

/// The root of a store in a temporary folder, which lasts as long as the process.
const std::filesystem::path& store_root();

/// Makes or replaces a file below store_root(), and returns its path.
std::filesystem::path put_file(const std::filesystem::path& name, std::string_view bytes);

}  // namespace mqstore::fuzz
