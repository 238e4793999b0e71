#include "libstore/layout/broker_conf.hpp"

#include <utility>

#include "formats/filter/java_numbers.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {

BrokerConf::BrokerConf(io::Path path, std::string_view bytes) : path_(std::move(path)) {
  // A broker reads the file as ISO 8859-1, whatever it is.
  std::string text;
  for (const char byte : bytes) append_code_point(text, static_cast<unsigned char>(byte));
  values_ = parse_java_properties(text, &has_bad_escape_);
}

std::optional<std::string_view> BrokerConf::untrimmed(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string_view> BrokerConf::text(std::string_view key) const {
  const auto value = untrimmed(key);
  return value ? std::optional(trim(*value)) : std::nullopt;
}

std::optional<std::int32_t> BrokerConf::int32(std::string_view key) const {
  const auto value = int64(key);
  if (!value || !std::in_range<std::int32_t>(*value)) return std::nullopt;
  return static_cast<std::int32_t>(*value);
}

std::optional<std::int64_t> BrokerConf::int64(std::string_view key) const {
  return parse_java_long(untrimmed(key).value_or(""));
}

std::optional<bool> BrokerConf::flag(std::string_view key) const {
  const auto value = untrimmed(key);
  return value ? std::optional(equal_but_for_case(*value, "true")) : std::nullopt;
}

}  // namespace mqstore
