#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace mqstore {

/// A regular expression for bodies, which may be any bytes. For any thread.
class BodyPattern {
 public:
  /// Throws bad_input.
  explicit BodyPattern(const std::string& expression);
  ~BodyPattern();

  [[nodiscard]] bool matches(std::string_view body) const;
  /// The first match in `bytes`; empty if there is none.
  [[nodiscard]] std::string_view find(std::string_view bytes) const;

 private:
  /// One reads characters of UTF-8, and one reads bytes. At least one is set.
  std::unique_ptr<re2::RE2> of_text_, of_bytes_;
};

}  // namespace mqstore
