#include "libstore/config/other_databases.hpp"

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/rocks/database.hpp"

namespace mqstore {
namespace {

constexpr std::string_view kWayWithoutRocksdbstore =
    "move the directory out of the store, which loses its timers, open transactions and index";

}  // namespace

bool uses_rocksdbstore(const Store& store) {
  return rocks::has_had_rows(store.root() / "rocksdbstore", store.read_errors());
}

void refuse_to_invalidate_rocksdbstore(const Store& store,
                                       const std::function<bool(LogOffset)>& is_changed,
                                       LogOffset log_end) try {
  if (!uses_rocksdbstore(store)) return;
  const Path directory = store.root() / "rocksdbstore";
  const auto refuse = [&](std::string_view what, LogOffset at) {
    fail(ErrorKind::unsupported,
         "{} has {} at log offset {}, which would be wrong in the new log. mqstore does not write "
         "that database, so it has written nothing. Let the broker finish the pending timers and "
         "transactions there; or {}",
         printable(directory.native()), what, at.value, kWayWithoutRocksdbstore);
  };
  constexpr std::size_t kOffsetBytes = sizeof(LogOffset), kSizeBytes = sizeof(std::int32_t);
  const auto offset_in = [](std::string_view bytes, std::size_t at) {
    return LogOffset{bytes.size() < at + kOffsetBytes ? -1 : load_be<std::int64_t>(&bytes[at])};
  };
  constexpr std::string_view kReadUntil = "lastOffsetPy";
  const auto database = rocks::open_database(directory, store.read_errors());
  database->for_each("timer", {}, [&](std::string_view /*key*/, std::string_view value) {
    const LogOffset at = offset_in(value, kSizeBytes);  // Its two checkpoints are shorter.
    if (at.value >= 0 && is_changed(at)) refuse("a timer", at);
  });
  database->for_each("trans", {}, [&](std::string_view key, std::string_view /*value*/) {
    const LogOffset at = offset_in(key, 0);
    if (key != kReadUntil && is_changed(at)) refuse("an open transaction", at);
  });
  for (const std::string_view family : {rocks::kDefaultFamily, std::string_view("trans")}) {
    const LogOffset at = offset_in(database->get(family, kReadUntil).value_or(""), 0);
    if (at >= log_end) refuse("its last record", at);
  }
} catch (const Error& error) {
  if (error.kind() != ErrorKind::damaged) throw;
  fail(ErrorKind::damaged, "{}. Restore it from a backup; or {}", error.what(),
       kWayWithoutRocksdbstore);
}

void for_each_pop_in_flight(const Store& store,
                            const std::function<void(const PopCheckpoint&)>& visit) {
  const Path directory = store.root() / "kvStore";
  if (!rocks::has_had_rows(directory, store.read_errors())) return;
  rocks::open_database(directory, store.read_errors())
      ->for_each("popState", {}, [&](std::string_view key, std::string_view value) {
        const auto popped = PopCheckpoint::from_row(key, value);
        if (!popped) {
          fail(ErrorKind::damaged, "the RocksDB database in {} has a row that is not a pop record",
               printable(directory.native()));
        }
        visit(*popped);
      });
}

}  // namespace mqstore
