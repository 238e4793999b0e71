#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

// The broker's not-quite-JSON, in config/ and in routes: integer keys have no quotes.
namespace mqstore {

inline constexpr int kMaxJsonDepth = 64;

/// Throws bad_input, saying where, unless `text` is one object nested at
/// most kMaxJsonDepth deep.
[[nodiscard]] nlohmann::json parse_broker_json(std::string_view text);

/// Standard JSON, indented with tabs, which every broker reads.
[[nodiscard]] std::string print_broker_json(const nlohmann::json& document);

}  // namespace mqstore
