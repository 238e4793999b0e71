#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mqstore::replay {

/// The bits of a stored sysFlag that describe the message itself.
[[nodiscard]] std::int32_t clean_sys_flag(std::int32_t stored);

/// Replaces `out` with the properties that describe the message itself, dropping those that would
/// delay it again, make it a half message, or say where it once lay. Adds a missing UNIQ_KEY.
/// Returns false if a broker would not honour them inside a batch.
bool clean_properties(std::string_view stored, std::string& out);

}  // namespace mqstore::replay
