#include "formats/json_text.hpp"

#include <doctest/doctest.h>

#include <array>
#include <string>

namespace mqstore::json_text {

TEST_CASE("integers are written as the standard library writes them") {
  const auto agrees = [](std::int64_t value) {
    std::array<char, kMaxIntegerBytes> out{};
    return std::string(out.data(), put_integer(out.data(), value)) == std::to_string(value);
  };
  int wrong = 0;
  for (std::int64_t four = 0; four < 10'000; ++four) {
    for (const std::int64_t scale : {1LL, -1LL, 10'001LL, 100'010'001LL, 1'000'100'010'001LL}) {
      wrong += agrees(four * scale) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
  for (std::int64_t power = 1; power < INT64_MAX / 10; power *= 10) {
    CHECK((agrees(power - 1) && agrees(power)));
  }
  CHECK((agrees(INT64_MIN) && agrees(INT64_MAX)));
}

TEST_CASE("a special character is escaped wherever in a string it stands") {
  const std::array<std::array<std::string, 2>, 7> cases{{{"\"", "\\\""},
                                                         {"\\", "\\\\"},
                                                         {std::string(1, '\0'), "\\u0000"},
                                                         {"\x7F", "\\u007f"},
                                                         {"\u009B", "\\u009b"},
                                                         {"\xFF", "\\ufffd"},
                                                         {"订", "订"}}};
  for (const auto& [raw, escaped] : cases) {
    int wrong = 0;
    for (std::size_t at = 0; at < std::size_t{34} * 34; ++at) {
      const auto around = [at](const std::string& middle) {
        return std::string(at / 34, 'a') + middle + std::string(at % 34, 'b');
      };
      std::string out(string_room(around(raw).size()), '?');
      out.resize(put_string(out.data(), around(raw)) - out.data());
      wrong += out == '"' + around(escaped) + '"' ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

}  // namespace mqstore::json_text
