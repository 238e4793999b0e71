#include <optional>

#include "formats/filter/sql_filter.hpp"
#include "formats/filter/tag_filter.hpp"
#include "formats/hashes.hpp"
#include "formats/text.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The first line as a filter of either kind, and the rest as a tag and as encoded properties.
void test_one(std::string_view input) {
  const std::string expression(take_until(input, '\n'));
  accepts([&] {
    const TagFilter filter(expression);
    require(!filter.matches(input) || filter.may_match(java_hash(input)),
            "a tag's hash never hides a match");
  });
  accepts([&] {
    const Verdict verdict = SqlFilter(expression).evaluate(input);
    require(SqlFilter("(" + expression + "\n)").evaluate(input) == verdict,
            "parentheses change nothing");
  });
}

}  // namespace mqstore::fuzz
