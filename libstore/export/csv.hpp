#pragma once

#include <span>
#include <string_view>

#include "libstore/export/fields.hpp"

// CSV by RFC 4180, made so that a spreadsheet shows each cell as it is and computes none.
namespace mqstore {

/// Excel cuts a cell with more characters.
inline constexpr std::size_t kMostCellCharacters = 32767;

/// Starts with the mark by which Excel knows UTF-8.
void write_csv_header(Buffer& out, std::span<const Field> fields);

/// Returns whether each cell fits kMostCellCharacters.
bool write_csv_row(Buffer& out, std::span<Field> fields, const ShownMessage& message);

/// Whether UTF-8 text has no control characters but tabs and line breaks.
[[nodiscard]] bool is_plain_text(std::string_view text);

}  // namespace mqstore
