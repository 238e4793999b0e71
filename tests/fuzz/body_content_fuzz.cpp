#include <array>

#include "formats/charset.hpp"
#include "formats/filter/json_fields.hpp"
#include "formats/utf8.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as a body that `--where body.…` and `--encoding` read.
void test_one(std::string_view input) {
  const std::array<std::string, 4> pointers{"/a", "/a/b", "/0", "/list/1"};
  std::array<sql::Value, 4> values;
  read_json_fields(input, pointers, values);
  for (const sql::Value& value : values) {
    const auto* text = std::get_if<std::string_view>(&value);
    require(text == nullptr || is_utf8(*text), "a string from a JSON body is UTF-8");
  }

  static const std::array charsets{Charset("GBK"), Charset("GB18030"), Charset("UTF-16"),
                                   Charset("ISO-2022-JP")};
  for (const Charset& charset : charsets) {
    const auto text = charset.to_utf8(input);
    require(!text || is_utf8(*text), "a converted body is UTF-8");
  }
}

}  // namespace mqstore::fuzz
