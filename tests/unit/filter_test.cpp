#include <doctest/doctest.h>

#include <string>

#include "formats/filter/sql_filter.hpp"
#include "formats/filter/tag_filter.hpp"
#include "formats/properties.hpp"
#include "mqstore/error.hpp"

// The expected results are those of RocketMQ's filter module.
namespace mqstore {
namespace {

using enum Verdict;

struct Case {
  std::string expression;
  Properties properties;
  Verdict expected;
};

void check_all(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    CAPTURE(each.expression);
    CHECK(SqlFilter(each.expression).evaluate(encode_properties(each.properties)) == each.expected);
  }
}

std::string refusal(const std::string& expression) {
  try {
    const SqlFilter filter(expression);
  } catch (const Error& refused) {
    return refused.what();
  }
  return "";
}

std::string repeat(const std::string& text, int times) {
  std::string out;
  for (int i = 0; i < times; ++i) out += text;
  return out;
}

TEST_CASE("a tag expression lists exact tags") {
  const TagFilter filter(" TagA ||订单|| || *");
  CHECK(filter.matches("TagA"));
  CHECK(filter.matches("订单"));
  CHECK(filter.matches("*"));
  CHECK_FALSE(filter.matches("taga"));
  CHECK_FALSE(filter.matches(""));
  CHECK(filter.may_match(2598919));
  CHECK_FALSE(filter.may_match(-1234567890));

  CHECK(TagFilter("*").matches(""));
  CHECK(TagFilter("").matches("any"));
  CHECK_FALSE(TagFilter("  ").matches("any"));
  CHECK_THROWS_AS(TagFilter("||||"), Error);
}

TEST_CASE("tags whose hashes collide stay apart") {
  CHECK(TagFilter("Aa").may_match(2112));
  CHECK(TagFilter("BB").may_match(2112));
  CHECK_FALSE(TagFilter("Aa").matches("BB"));
}

TEST_CASE("a property is read as the type of the literal beside it") {
  check_all({{"a = 1", {{"a", "01"}}, yes},
             {"a = 1", {{"a", "１"}}, yes},
             {"a = '1'", {{"a", "01"}}, no},
             {"a = 1", {{"a", "1.0"}}, error},
             {"a = 1", {{"a", " 1"}}, error},
             {"a = 1.0", {{"a", " 1 "}}, yes},
             {"a > 1L", {{"a", "3000000000"}}, error},
             {"a > 2147483648", {{"a", "3000000000"}}, yes},
             {"a > 1.0", {{"a", "NaN"}}, yes},
             {"a > 1.0", {{"a", "2d"}}, yes},
             {"a > 1.0", {{"a", "1e999"}}, yes},
             {"a = 3.0", {{"a", "0x1.8p1"}}, yes},
             {"a > 1.0", {{"a", "inf"}}, error},
             {"a > b", {{"a", "10"}, {"b", "9"}}, yes},
             {"a < b", {{"a", "-0"}, {"b", "0"}}, yes},
             {"a > b", {{"a", "y"}, {"b", "x"}}, error},
             {"a = b", {{"a", "1"}, {"b", "1.0"}}, no},
             {"a = FALSE", {{"a", "banana"}}, yes},
             {"a = TRUE", {{"a", "tRue"}}, yes},
             {"TRUE = a", {{"a", "true"}}, error},
             {"a BETWEEN 1 AND 2.5", {{"a", "1.5"}}, error}});
}

TEST_CASE("a missing property is NULL, which each operator treats in its own way") {
  check_all({{"a = b", {}, yes},
             {"a = b", {{"a", "1"}}, no},
             {"a = b", {{"b", "1"}}, unknown},
             {"a <> 'x'", {}, unknown},
             {"'x' <> a", {}, yes},
             {"a NOT IN ('x')", {}, unknown},
             {"a IS NULL", {{"a", ""}}, yes},
             {"a is not null", {{"a", "1"}}, yes},
             {"a NOT CONTAINS 'x'", {}, no},
             {"NOT (a CONTAINS 'x')", {}, yes},
             {"-a = -1", {{"a", "1"}}, unknown},
             {"NOT (a = 1 AND b = 2)", {{"b", "3"}}, yes},
             {"a = 1 OR b = 2", {{"b", "2"}}, yes}});
}

TEST_CASE("operators bind and stop as in RocketMQ") {
  check_all({{"a", {{"a", "true"}}, no},
             {"NOT a = 1", {{"a", "2"}}, no},
             {"NOT a = 'x'", {{"a", "y"}}, error},
             {"a = 1 OR b = 2", {{"a", "x"}, {"b", "2"}}, error},
             {"b = 2 OR a = 1", {{"a", "x"}, {"b", "2"}}, yes},
             {"a NOT BETWEEN 5 AND 1", {{"a", "3"}}, yes},
             {"a BETWEEN -1 AND -5", {{"a", "3"}}, no},
             {"a IN ('z', 'it''s', 'b')", {{"a", "it's"}}, yes},
             {"a STARTSWITH 'ax' AND a ENDSWITH 'xb'", {{"a", "axb"}}, yes},
             {"a CONTAINS ''", {{"a", "x"}}, no},
             {"a /* one */ = -- two\r\n 1 -- three", {{"a", "1"}}, yes},
             {"a = --1", {{"a", "1"}}, yes}});
}

TEST_CASE("what RocketMQ refuses to compile is refused") {
  for (const std::string expression :
       {"", "a > 0.0", "a > 'x'", "a = NULL", "a IN (1,2)", "a != 1", "a.b = 'x'", "NOT a > 1",
        "a BETWEEN 5 AND 1", "a = 1;", "a = 9223372036854775808", "a = 1e999", "1", "'x' OR a",
        "TRUE = 1", "(a = 1", "a = 'x", "'a' IN ('a')"}) {
    CAPTURE(expression);
    CHECK(refusal(expression).starts_with("bad SQL92 filter"));
  }
}

TEST_CASE("text that RocketMQ would ignore is an error that points at it") {
  CHECK(refusal("a = '订' b = 2").find("character 9 (\"b = 2\")") != std::string::npos);
  CHECK(refusal("a = 010").find("character 6 (\"10\")") != std::string::npos);
  CHECK(refusal("a-b = 'x'").find("character 2") != std::string::npos);
  CHECK(refusal("a LIKE 'x%'").find("use CONTAINS") != std::string::npos);
}

TEST_CASE("nesting and length are limited, and a long flat list is not nesting") {
  for (const std::string& deep : {repeat("(", 20000), repeat("NOT ", 5000) + "a",
                                  repeat("+", 20000), "a" + repeat(" = a", 5000)}) {
    CHECK(refusal(deep).find("nested more than 100") != std::string::npos);
  }
  CHECK(refusal(repeat(" ", 70000)).find("longer than") != std::string::npos);
  check_all({{repeat("a = 1 OR ", 2000) + "a = 2", {{"a", "2"}}, yes}});
}

}  // namespace
}  // namespace mqstore
