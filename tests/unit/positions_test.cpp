#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "libstore/config/consumer_offsets.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::positions_test {

TEST_CASE("positions: a new one of an LMQ group goes to lmqOffsetTable") {
  const testing::Scratch scratch;
  const Path root = scratch.path() / "store";
  Writer writer(root, {.segment_bytes = 64 * kKiB, .queue_file_entries = 10});
  writer.append({.topic = "t", .body = "x"});
  writer.close();

  const std::string file(kLmqOffsetsFile);
  const std::vector<SavedPosition> positions{{file, "%LMQ%g", {"%LMQ%q", 0}, {5}},
                                             {file, "g", {"t", 1}, {7}}};
  const nlohmann::json table = parse_broker_json(with_positions(Store(root, {}), positions));
  CHECK(table.at("lmqOffsetTable").dump() == R"({"%LMQ%q@%LMQ%g":5})");
  CHECK(table.at("offsetTable").dump() == R"({"t@g":{"1":7}})");
}

}  // namespace mqstore::positions_test
