#include <doctest/doctest.h>

#include <cstdlib>
#include <map>

#include "formats/bytes.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/rocks/database.hpp"
#include "mqstore/error.hpp"
#include "mqstore/reader.hpp"
#include "mqstore/reput.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::rocks_test {
namespace {

using io::Path;
using Rows = std::map<std::string, std::string>;

Rows rows_of(const Path& directory, std::string_view family = rocks::kDefaultFamily) {
  Rows rows;
  rocks::open_database(directory)->for_each(
      family, "", [&](std::string_view key, std::string_view value) { rows.emplace(key, value); });
  return rows;
}

Rows files_of(const Path& directory) {
  Rows files;
  for (const auto& entry : io::list_directory(directory)) {
    files[entry.name] = io::read_file(directory / entry.name, kMiB).value();
  }
  return files;
}

std::optional<ErrorKind> failure_of(const Path& directory) {
  try {
    rocks::open_database(directory)->check();
    return std::nullopt;
  } catch (const Error& error) {
    return error.kind();
  }
}

TEST_CASE("a broker's database is read without a change, whatever its OPTIONS file says") {
  const testing::Scratch scratch;
  const Path directory = scratch.unpack("broker-5.3.3-rocksdb") / "store/consumequeue";
  io::File::open_for_writing(directory / "OPTIONS-000007")
      .write_at(0, "[Version]\nrocksdb_version=8.4.0\n[DBOptions]\nno_such_option=1\n");
  const Rows before = files_of(directory);
  CHECK(rocks::holds_database(directory));
  CHECK(!rocks::holds_database(directory.parent_path()));
  CHECK(rocks::open_database(directory)->families() ==
        std::vector<std::string>{"default", "offset"});
  CHECK(rows_of(directory).size() == 108);  // The lines of truth/cq.jsonl.
  CHECK(rows_of(directory, "absent").empty());
  CHECK(files_of(directory) == before);
}

TEST_CASE("queues that are made again have the rows that the broker wrote") {
  const testing::Scratch scratch;
  const Path store = scratch.unpack("broker-5.3.3-rocksdb") / "store";
  const Path directory = store / "consumequeue";
  const Rows entries = rows_of(directory), old_files = files_of(directory);
  Rows ends = rows_of(directory, "offset");
  std::erase_if(ends,
                [](const auto& row) { return row.first.find("\1min\1") != std::string::npos; });
  const Reader reader(store);
  CHECK(reader.pull({"orders", 1}, {}, 100).messages.size() == 16);  // From truth/queues.jsonl.

  std::ignore = reput(store, {.rebuild = true});
  CHECK(rows_of(directory) == entries);
  CHECK(rows_of(directory, "offset") == ends);
  CHECK(reader.pull({"orders", 1}, {10}, 100).messages.size() == 6);
  // Or no single step could swap the two.
  for (const auto& [name, bytes] : files_of(directory)) {
    CHECK((!old_files.contains(name) || name == "CURRENT" || name == "IDENTITY" || name == "LOCK"));
  }
}

TEST_CASE("a database keeps what was synced, and few tables after many short runs") {
  const testing::Scratch scratch;
  const Path directory = scratch.path() / "database";
  constexpr int kRuns = 12;
  for (int run = 0; run < kRuns; ++run) {
    const auto writer = rocks::write_database(directory, {"other"});
    writer->put("other", std::to_string(run), "value");
    writer->finish();
  }
  {
    const auto writer = rocks::write_database(directory, {"other"});
    writer->remove("other", "0");
    writer->sync();
    writer->put("other", "never committed", "value");
  }
  CHECK(rows_of(directory, "other").size() == kRuns - 1);
  CHECK(rocks::open_database(directory)->get("other", "1") == "value");
  CHECK(!rocks::open_database(directory)->get("other", "0"));
  int tables = 0;
  for (const auto& [name, bytes] : files_of(directory)) tables += name.ends_with(".sst") ? 1 : 0;
  CHECK(tables < 9);
}

TEST_CASE("a damaged or later database is an error") {
  const testing::Scratch scratch;
  const Path directory = scratch.unpack("broker-5.3.3-rocksdb") / "store/consumequeue";
  const Rows files = files_of(directory);
  for (const char* name : {"CURRENT", "MANIFEST-000005", "000010.sst", "000011.sst"}) {
    const std::string& bytes = files.at(name);
    io::remove_path(directory / name);
    CHECK(failure_of(directory) == ErrorKind::damaged);
    io::File file = io::File::open_for_writing(directory / name);
    // The footer of a table has no checksum, so each of its bytes is tried.
    for (std::int64_t at = 0; at < std::ssize(bytes); at += std::ssize(bytes) - at < 54 ? 1 : 97) {
      std::string changed = bytes;
      changed[at] = static_cast<char>(changed[at] ^ 0x40);
      file.write_at(0, changed);
      CHECK(failure_of(directory) != ErrorKind::io);
      file.resize(at);
      CHECK(failure_of(directory) != ErrorKind::io);
    }
    file.write_at(0, bytes);
    CHECK(!failure_of(directory));
  }
  io::File table = io::File::open_for_writing(directory / "000011.sst");
  table.write_at(table.size() - 12, "\x06");  // format_version
  CHECK(failure_of(directory) == ErrorKind::unsupported);
}

}  // namespace
}  // namespace mqstore::rocks_test
