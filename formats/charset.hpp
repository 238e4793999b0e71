#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mqstore {

/// A character set that the user has named, such as GBK. For any thread.
class Charset {
 public:
  /// Throws bad_input if there is none of that name.
  explicit Charset(std::string name);

  /// Nothing if `bytes` are not text in this set. Valid until the thread's next call.
  [[nodiscard]] std::optional<std::string_view> to_utf8(std::string_view bytes) const;

 private:
  std::string name_;
};

/// Nothing for an empty name, which stands for UTF-8.
[[nodiscard]] inline std::optional<Charset> charset_named(const std::string& name) {
  return name.empty() ? std::nullopt : std::optional(Charset(name));
}

}  // namespace mqstore
