#include "libstore/config/table_rows.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "formats/pop_checkpoint.hpp"
#include "formats/queue_rows.hpp"
#include "formats/text.hpp"
#include "libstore/config/config_file.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// A choice of table, then a key and a value with a line break between them.
void test_one(std::string_view input) {
  using Kind = ConfigStore::Kind;
  const std::uint8_t choice = take_choice(input);
  const std::string_view key = take_until(input, '\n'), value = input;
  (void)PopCheckpoint::from_row(key, value);
  if (const auto pop = PopCheckpoint::decode(value)) {
    require(pop->handed_out.size() <= PopCheckpoint::kMostOffsets, "a checkpoint is bounded");
  }
  if (const auto bound = queue_rows::parse_bound_key(key)) {
    require(key.starts_with(queue_rows::topic_prefix(bound->queue.topic)), "it is of its topic");
  }

  const TableRows rows(std::array{Kind::v1, Kind::v1_single, Kind::v2}[choice % 3],
                       std::array{kTopicsFile, kGroupsFile, kOffsetsFile}[choice / 3 % 3]);
  const auto ranges = rows.ranges();
  const TableRows::Range& range = ranges[choice / 9 % ranges.size()];
  nlohmann::json document = rows.empty_document(), again = document;
  const auto round_trip = [&] {
    rows.decode(range.family, range.prefix + std::string(key), value, document);
    rows.encode(document, [&](auto family, auto new_key, auto new_value) {
      require(accepts([&] { rows.decode(family, new_key, new_value, again); }),
              "a row that we write can be read");
    });
  };
  (void)accepts(round_trip);
}

}  // namespace mqstore::fuzz
