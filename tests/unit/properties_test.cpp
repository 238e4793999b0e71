#include "formats/properties.hpp"

#include <doctest/doctest.h>

#include <random>
#include <vector>

#include "mqstore/error.hpp"

namespace mqstore {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// RocketMQ's rule, a byte at a time.
Pairs split_plainly(std::string_view encoded) {
  Pairs pairs;
  while (!encoded.empty()) {
    std::string_view value = take_until(encoded, kValueEnd);
    const std::string_view name = take_until(value, kNameEnd);
    if (!name.empty() && !value.empty()) pairs.emplace_back(name, value);
  }
  return pairs;
}

}  // namespace

TEST_CASE("properties are split by their rule, wherever the separators fall in a block") {
  std::mt19937 random(1);
  int wrong = 0, found = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::vector<char> bytes(round % 70);  // No spare room, so ASan sees a read past the end.
    const unsigned one_in = 3 + round % 31;
    for (char& c : bytes)
      c = static_cast<char>(random() % one_in < 2 ? 1 + random() % 2 : random());
    const std::string_view encoded(bytes.data(), bytes.size());
    Pairs pairs;
    for_each_property(encoded, [&](auto name, auto value) { pairs.emplace_back(name, value); });
    wrong += pairs == split_plainly(encoded) ? 0 : 1;
    found += static_cast<int>(pairs.size());
  }
  CHECK(wrong == 0);
  CHECK(found > 10'000);
}

TEST_CASE("a separator is refused, and texts are told apart, at every place and length") {
  std::string text;
  while (text.size() < 40) {
    text += static_cast<char>('A' + text.size());
    std::string encoded;
    append_property(encoded, text, text);
    CHECK(split_plainly(encoded) == Pairs{{text, text}});
    CHECK(is_same_text(text, std::string(text)));
    for (std::size_t at = 0; at < text.size(); ++at) {
      std::string spoilt = text;
      spoilt[at] = at % 2 == 0 ? kNameEnd : kValueEnd;
      CHECK_THROWS_AS(append_property(encoded, spoilt, "value"), Error);
      CHECK_THROWS_AS(append_property(encoded, "name", spoilt), Error);
      CHECK_FALSE(is_same_text(text, spoilt));
    }
  }
}

}  // namespace mqstore
