#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

// The broker's not-quite-JSON, in config/ and in routes. It writes integer keys without quotes, and
// reads much that people type: comments, single quotes, a comma before a closing brace.
namespace mqstore {

inline constexpr int kMaxJsonDepth = 64;

/// The first thing in a text that only the other parser accepts, with its line; empty if none.
struct JsonRefusals {
  std::string by_fastjson1;  ///< Of brokers before 5.4.0.
  std::string by_fastjson2;
};

/// Throws bad_input, saying where, unless some broker reads `text` as one object, and that is
/// nested at most kMaxJsonDepth deep.
[[nodiscard]] nlohmann::json parse_broker_json(std::string_view text,
                                               JsonRefusals* refusals = nullptr);

using VisitJsonRow =
    std::function<void(const std::string& table, const std::string& name, nlohmann::json& row)>;

/// The same, but the rows of "offsetTable" and "lmqOffsetTable" go to `visit` and are not kept.
[[nodiscard]] nlohmann::json parse_without_offset_rows(std::string_view text,
                                                       const VisitJsonRow& visit,
                                                       JsonRefusals* refusals = nullptr);

/// Standard JSON, indented with tabs, which every broker reads.
[[nodiscard]] std::string print_broker_json(const nlohmann::json& document);

}  // namespace mqstore
