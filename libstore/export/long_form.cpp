#include "libstore/export/long_form.hpp"

#include <fmt/core.h>

#include "formats/properties.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

void write_hex_lines(Buffer& out, std::string_view bytes) {
  constexpr std::size_t kPerLine = 16;
  for (std::size_t at = 0; at < bytes.size(); at += kPerLine) {
    std::string hex, text;
    for (const unsigned char byte : bytes.substr(at, kPerLine)) {
      hex += fmt::format("{:02x} ", byte);
      text += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
    }
    out.append(fmt::format("  {:08x}  {:<{}} |{}|\n", at, hex, 3 * kPerLine, text));
  }
}

}  // namespace

void write_long_form(Buffer& out, std::span<Field> fields, const ShownMessage& message) {
  using Kind = FieldValue::Kind;
  const auto line = [&out](std::string_view label, std::string_view text) {
    out.append(fmt::format("{:<16} {}\n", printable(label), printable(text)));
  };
  for (Field& field : fields) {
    const FieldValue value = field.of(message);
    std::string_view content = value.content;
    if (value.kind == Kind::absent) continue;
    if (value.kind == Kind::number) {
      line(field.name(), std::to_string(value.number));
    } else if (value.kind == Kind::properties) {
      out.append("properties\n");
      for_each_property(content,
                        [&](auto name, auto text) { line("  " + std::string(name), text); });
    } else if (value.kind == Kind::bytes) {
      line("body", fmt::format("{} bytes, not text", content.size()));
      write_hex_lines(out, content);
    } else if (field.name() == "body") {
      out.append("body\n");
      while (!content.empty()) out.append("  " + printable(take_until(content, '\n')) + '\n');
    } else {
      line(field.name(), content);
    }
  }
  out.append("\n");
}

}  // namespace mqstore
