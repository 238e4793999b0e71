#include "libstore/log/dledger_commit.hpp"

#include "formats/java_properties.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/dledger_index.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {
namespace {

std::string read_dledger_text(const Path& path, io::ReadErrors* errors) {
  return io::try_read_file(path, kMiB, errors).text.value_or("");
}

/// Without the index: it steps through the last segment that begins at or before that entry.
std::optional<DledgerUnit> find_dledger_entry(RecordReader& reader, std::int64_t number) {
  const auto entry_at = [&](LogOffset at) {
    return DledgerUnit::of_entry(reader.bytes_from(at), at);
  };
  const auto& segments = reader.log().segments();
  for (auto one = segments.rbegin(); one != segments.rend() && one->is_dledger; ++one) {
    auto entry = entry_at(one->start);
    if (!entry || entry->number > number) continue;
    while (entry && entry->number != number) entry = entry_at(entry->end());
    return entry;
  }
  return std::nullopt;
}

}  // namespace

std::string read_dledger_state(const Path& file, const std::string& key, io::ReadErrors* errors) {
  std::string text = read_dledger_text(file, errors);
  if (text.empty()) text = read_dledger_text(Path(file) += ".bak", errors);
  return std::string(trim(parse_java_properties(text)[key]));
}

LogOffset committed_end(const Store& store) {
  const auto& directory = store.dledger_directory();
  if (!directory) return kNoLimit;
  const std::int64_t number =
      parse_decimal(
          read_dledger_state(*directory / "checkpoint", "committedIndex", store.read_errors()))
          .value_or(-1);
  if (number < 0) return kNoLimit;

  const auto unit = DledgerIndex(*directory, store.read_errors()).unit(number);
  const CommitLog log(store);
  RecordReader reader(log);
  if (!unit || DledgerUnit::of_entry(reader.bytes_from(unit->at), unit->at) != unit) {
    if (const auto entry = find_dledger_entry(reader, number)) return entry->end();
  }
  return unit ? unit->end() : kNoLimit;
}

}  // namespace mqstore
