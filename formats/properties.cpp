#include "formats/properties.hpp"

#include "formats/failure.hpp"
#include "formats/short_text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

bool holds_separator(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto has_zero_byte = [](std::uint64_t word) { return (word - kOnes) & ~word & kOnes << 7; };
  std::uint64_t found = 0;
  for (std::size_t at = 0; at < text.size(); at += 8) {
    const std::uint64_t word = load_short(text.substr(at, 8));
    found |= has_zero_byte(word ^ kOnes * kNameEnd) | has_zero_byte(word ^ kOnes * kValueEnd);
  }
  return found != 0;
}

}  // namespace

std::string_view find_property(std::string_view encoded, std::string_view name) {
  std::string_view found;
  for_each_property(encoded, [&](std::string_view candidate, std::string_view value) {
    if (candidate == name) found = value;
  });
  return found;
}

Properties decode_properties(std::string_view encoded) {
  Properties properties;
  for_each_property(encoded, [&](std::string_view name, std::string_view value) {
    properties.insert_or_assign(std::string(name), std::string(value));
  });
  return properties;
}

void append_property(std::string& encoded, std::string_view name, std::string_view value) {
  if (name.empty()) fail(ErrorKind::bad_input, "a property has an empty name");
  if (holds_separator(name) || holds_separator(value)) {
    fail(ErrorKind::bad_input,
         "property '{}' holds byte 0x01 or 0x02, which RocketMQ uses as separators; remove or "
         "encode it",
         printable(name.substr(0, 100)));
  }
  encoded += name;
  encoded += kNameEnd;
  encoded += value;
  encoded += kValueEnd;
}

std::string encode_properties(const Properties& properties) {
  std::string encoded;
  for (const auto& [name, value] : properties) append_property(encoded, name, value);
  return encoded;
}

}  // namespace mqstore
