#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/filter/sql_tree.hpp"

namespace mqstore {

/// Puts into `values` what the JSON pointers ("/a/0") name in `json`. What is absent is NULL, and
/// so is everything if `json` does not start like JSON. If it does and cannot be parsed, everything
/// is a Failure. An object or array is TRUE, so that it is not NULL. Strings are valid until the
/// thread's next call.
void read_json_fields(std::string_view json, std::span<const std::string> pointers,
                      std::span<sql::Value> values);

}  // namespace mqstore
