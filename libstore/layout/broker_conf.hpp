#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/java_properties.hpp"
#include "libstore/io/seam.hpp"

namespace mqstore {

/// One broker.conf, with each value as a broker parses it. Every getter gives nothing where a
/// broker keeps its default: the key is absent, or Java cannot parse the number ("4M", or a blank
/// after it).
class BrokerConf {
 public:
  BrokerConf() = default;
  BrokerConf(io::Path path, std::string_view bytes);

  /// Empty if there is no conf.
  [[nodiscard]] const io::Path& path() const { return path_; }
  [[nodiscard]] const JavaProperties& values() const { return values_; }
  /// Java refuses the whole file for a backslash and a u without four hex digits.
  [[nodiscard]] bool has_bad_escape() const { return has_bad_escape_; }

  /// With any blanks at its end, as brokers before 5.2.0 take a text.
  [[nodiscard]] std::optional<std::string_view> untrimmed(std::string_view key) const;
  [[nodiscard]] std::optional<std::string_view> text(std::string_view key) const;
  [[nodiscard]] std::optional<std::int32_t> int32(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> int64(std::string_view key) const;
  /// Only "true", in any case, is true. Every other value is false, whatever the default.
  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;

 private:
  io::Path path_;
  JavaProperties values_;
  bool has_bad_escape_ = false;
};

}  // namespace mqstore
