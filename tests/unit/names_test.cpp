#include <doctest/doctest.h>

#include "formats/topic_names.hpp"
#include "libstore/erase/erase_action.hpp"

namespace mqstore {

TEST_CASE("the count of an erase is read back from its journal") {
  for (const std::int64_t records : {1, 2, 1234, 200'000}) {
    CHECK(records_in_erase_action(erase_action_message(records)) == records);
  }
}

TEST_CASE("a pop retry topic is split after the longest known group") {
  const auto topic_in = [](std::string_view name) {
    const auto parts = split_pop_retry_name(
        name, [](const PopRetryName& one) { return one.group == "g" || one.group == "g_a"; });
    return std::string(parts ? parts->topic : "none");
  };
  CHECK(topic_in("%RETRY%g_a_b") == "b");
  CHECK(topic_in("%RETRY%g_b_c") == "b_c");
  CHECK(topic_in("%RETRY%unknown+a_b") == "a_b");
  CHECK(topic_in("%RETRY%unknown_a") == "none");
  CHECK(topic_in("%RETRY%g_") == "none");
  CHECK(topic_in("%DLQ%g_a") == "none");
}

}  // namespace mqstore
