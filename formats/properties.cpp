#include "formats/properties.hpp"

#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore {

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

char* put_property(char* out, std::string_view name, std::string_view value) {
  if (name.empty()) fail(ErrorKind::bad_input, "a property has an empty name");
  char* const value_at = out + name.size() + 1;
  if (copy_and_test(out, name, kIsSeparator) || copy_and_test(value_at, value, kIsSeparator)) {
    fail(ErrorKind::bad_input,
         "property '{}' holds byte 0x01 or 0x02, which RocketMQ uses as separators; remove or "
         "encode it",
         printable(name.substr(0, 100)));
  }
  value_at[-1] = kNameEnd;
  value_at[value.size()] = kValueEnd;
  return value_at + value.size() + 1;
}

void append_property(std::string& encoded, std::string_view name, std::string_view value) {
  const std::size_t at = encoded.size();
  encoded.resize(at + encoded_property_size(name, value));
  put_property(&encoded[at], name, value);
}

std::string encode_properties(const Properties& properties) {
  std::string encoded;
  for (const auto& [name, value] : properties) append_property(encoded, name, value);
  return encoded;
}

}  // namespace mqstore
