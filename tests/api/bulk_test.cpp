#include <doctest/doctest.h>

#include <fstream>

#include "mqstore/dump.hpp"
#include "mqstore/reader.hpp"
#include "mqstore/sending.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore {
namespace {

using Path = std::filesystem::path;

const WriterOptions kSmallFiles{
    .queues = 1, .segment_bytes = 1 << 20, .queue_file_entries = 1000, .index = {.slots = 1000}};

std::string write_file(const Path& path, std::string_view text) {
  std::ofstream(path) << text;
  return path;
}

std::string dumped(const Path& store, const Selection& selection, DumpOptions::Format format) {
  std::string all;
  dump_messages(store, selection, {.format = format, .write = [&](std::string_view text) {
                                     all += text;
                                     return true;
                                   }});
  return all;
}

std::vector<Timestamp> store_times(const Path& store) {
  std::vector<Timestamp> times;
  dump_messages(store, {.topic = "orders"}, {.visit = [&](const MessageView& message) {
                  times.push_back(message.store_timestamp);
                  return true;
                }});
  return times;
}

}  // namespace

TEST_CASE("dumped messages go into another store, with their store times if that is asked for") {
  const testing::Scratch scratch;
  const Path store = scratch.unpack("broker-4.9.8") / "store";
  const std::string lines = dumped(store, {.topic = "orders"}, DumpOptions::Format::json_lines);
  const Input input{.files = {write_file(scratch.path() / "orders.jsonl", lines)}};
  for (const bool keep : {true, false}) {
    const Path copy = scratch.path() / (keep ? "kept" : "stamped");
    Writer writer(copy, kSmallFiles);
    writer.append_input(input, {.keep_store_time = keep});
    writer.close();
    CHECK(writer.totals().messages == dump_messages(store, {.topic = "orders"}, {}).messages);
    CHECK((store_times(copy) == store_times(store)) == keep);
    CHECK(dumped(copy, {}, DumpOptions::Format::bodies) ==
          dumped(store, {.topic = "orders"}, DumpOptions::Format::bodies));
  }
}

TEST_CASE("a bad line ends the input or is reported, and the writer goes on") {
  const testing::Scratch scratch;
  const Path store = scratch.path() / "store";
  Input input{.files = {write_file(scratch.path() / "in.jsonl",
                                   "{\"body\":\"a\"}\nnot JSON\n{\"body\":\"b\"}\n")},
              .topic = "t"};
  Writer writer(store, kSmallFiles);
  CHECK_THROWS_WITH_AS(writer.append_input(input), doctest::Contains("line 2"), Error);
  CHECK(writer.totals().messages == 1);

  int bad_lines = 0;
  input.on_bad_line = [&](std::string_view) { ++bad_lines; };
  writer.append_input(input);
  CHECK(bad_lines == 1);
  CHECK_THROWS_AS(writer.append_input({.files = input.files, .format = Input::Format::lines}),
                  Error);
  writer.close();
  CHECK(dumped(store, {}, DumpOptions::Format::bodies) == "a\na\nb\n");
}

TEST_CASE("a view says what the owned message says, and false stops the dump") {
  const testing::Scratch scratch;
  const Path store = scratch.unpack("broker-4.9.8") / "store";
  const Reader reader(store);
  int seen = 0;
  const auto compare = [&](const MessageView& view) {
    const StoredMessage owned = reader.read_at(view.log_offset).value_or(StoredMessage{});
    CHECK(view.topic == owned.topic);
    CHECK(view.queue_offset == owned.queue_offset);
    CHECK(view.store_size == owned.store_size);
    CHECK(view.body == owned.body);
    return ++seen < 20;
  };
  dump_messages(store, {.topic = "orders"}, {.visit = compare}, {.jobs = 1});
  CHECK(seen == 20);
  CHECK(dump_messages(store, {.key = "no such key"}, {}).not_found);
  CHECK_FALSE(dump_messages(store, {.grep = "no such body"}, {}).not_found);
}

TEST_CASE("a dry run of a replay accounts for every record, and needs no cluster") {
  const testing::Scratch scratch;
  const Path store = scratch.unpack("broker-4.9.8") / "store";
  std::int64_t skipped = 0;
  const ReplayResult result = replay_messages(store, {},
                                              {.topic_map = {{"orders", "orders-test"}},
                                               .dry_run = true,
                                               .on_skip = [&](const auto&) { ++skipped; }});
  CHECK(result.plan.topics.contains("orders-test"));
  CHECK_FALSE(result.plan.topics.contains("orders"));
  CHECK(result.skipped.contains(SkipReason::delayed));
  CHECK(result.plan.messages + skipped == dump_messages(store, {}, {}).messages);
  CHECK(result.totals.sent == 0);
}

}  // namespace mqstore
