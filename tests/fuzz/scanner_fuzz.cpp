#include <algorithm>
#include <vector>

#include "libstore/log/scanner.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {
namespace {

/// Where the intact records start, after checking that the scan only ever goes forward.
std::vector<LogOffset> scan(Scanner& scanner, std::size_t log_bytes) {
  std::vector<LogOffset> records;
  LogOffset reached = scanner.position();
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    const bool is_record = step == Scanner::Step::record;
    const LogOffset begin = is_record ? scanner.record().log_offset() : scanner.damage().begin;
    const LogOffset end = is_record ? scanner.record().end() : scanner.damage().end;
    require(reached <= begin && begin < end, "records and damage come in order");
    require(!is_record || end.value <= static_cast<std::int64_t>(log_bytes),
            "records lie in the log");
    if (is_record) records.push_back(begin);
    reached = end;
  }
  return records;
}

}  // namespace

/// The input as a bare log, plain or DLedger, cut into two segments.
void test_one(std::string_view input) {
  const std::size_t half = (input.size() + 1) / 2;
  if (half == 0) return;
  std::filesystem::remove_all(store_root() / "log");
  put_file("log/" + io::FileChain::name_for(0), input.substr(0, half));
  put_file("log/" + io::FileChain::name_for(static_cast<std::int64_t>(half)), input.substr(half));
  const Store store(store_root() / "log", {}, Store::Access::read_log);
  const CommitLog log(store);

  Scanner whole(log, log.start());
  const std::vector<LogOffset> records = scan(whole, input.size());
  if (records.empty()) return;
  Scanner resumed(log, records.back());
  require(scan(resumed, input.size()) == std::vector{records.back()},
          "a scan can resume at a record");
  require(find_end_of_log(log) > records.back(), "the log ends after its last record");
}

}  // namespace mqstore::fuzz
