#include "libstore/export/csv.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/byte_block.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

/// Quotes do not stop a formula, and some programs skip blanks, or take the full-width signs.
bool may_be_formula(std::string_view text) {
  constexpr std::array<std::string_view, 8> kSigns{"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  if (text.empty() || (text.front() > ' ' && text.front() < 0x7F)) {
    return !text.empty() && std::string_view("=+-@").find(text.front()) != std::string_view::npos;
  }
  const std::string_view rest = trim(text);
  return text.starts_with('\t') || text.starts_with('\r') ||
         std::ranges::any_of(kSigns, [rest](auto sign) { return rest.starts_with(sign); });
}

void write_text_cell(Buffer& out, std::string_view text) {
  char* at = put(out.room(2 * text.size() + 3), may_be_formula(text) ? "\"'" : "\"");
  if (!copy_and_test(at, text, [](ByteBlock bytes) { return bytes == '"'; })) {
    return out.keep(put(at + text.size(), "\""));
  }
  for (const char c : text) {
    at[0] = c;
    at[1] = '"';
    at += c == '"' ? 2 : 1;
  }
  out.keep(put(at, "\""));
}

bool is_printable_ascii(std::string_view text) {
  return find_marked(text, [](ByteBlock bytes) { return (bytes < ' ') | (bytes == 0x7F); }) ==
         text.size();
}

bool fits_cell(std::string_view text) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  return text.size() <= kMostCellCharacters ||
         std::cmp_less_equal(std::ranges::count_if(text, starts_character), kMostCellCharacters);
}

}  // namespace

bool is_plain_text(std::string_view text) {
  const auto is_control = [](ByteBlock c) {
    return ((c >= 0) & (c < ' ') & (c != '\t') & (c != '\n') & (c != '\r')) | (c == 0x7F);
  };
  return find_marked(text, is_control) == text.size();
}

void write_csv_header(Buffer& out, std::span<const Field> fields) {
  out.append(kByteOrderMark);
  for (const Field& field : fields) {
    if (&field != fields.data()) out.append(",");
    const bool is_word = field.name().find('.') == std::string::npos;
    is_word ? out.append(field.name()) : write_text_cell(out, printable(field.name()));
  }
  out.append("\r\n");
}

bool write_csv_row(Buffer& out, std::span<Field> fields, const ShownMessage& message) {
  using Kind = FieldValue::Kind;
  bool fits = true;
  const auto write_text = [&](std::string_view text) {
    fits = fits && fits_cell(text);
    write_text_cell(out, text);
  };
  for (Field& field : fields) {
    if (&field != fields.data()) out.append(",");
    const FieldValue value = field.of(message);
    if (value.kind == Kind::number) {
      write_json_value(out, value);
    } else if (value.kind == Kind::text || value.kind == Kind::words) {
      const bool is_plain = is_printable_ascii(value.content) ||
                            (is_plain_text(value.content) && is_utf8(value.content));
      is_plain ? write_text(value.content) : write_text(printable(value.content));
    } else if (value.kind != Kind::absent) {
      thread_local Buffer json;
      json.clear();
      write_json_value(json, value);
      const std::size_t quote = value.kind == Kind::bytes ? 1 : 0;
      write_text(json.view().substr(quote, json.size() - 2 * quote));
    } else if (fields.size() == 1) {
      out.append("\"\"");  // Readers skip an empty line.
    }
  }
  out.append("\r\n");
  return fits;
}

}  // namespace mqstore
