#include "libstore/verify/refused_records.hpp"

#include "formats/failure.hpp"
#include "formats/java_properties.hpp"
#include "formats/text.hpp"
#include "libstore/io/file.hpp"

// Properties text: the format's version, then a line "LOG_OFFSET-CRC=" for each record.
namespace mqstore {
namespace {

constexpr int kRefusedFormat = 1;
constexpr std::size_t kMostRefused = 100'000;

std::string refusal_key(const RecordView& record) {
  return fmt::format("{}-{}", record.log_offset().value, masked_crc32(record.bytes()));
}

}  // namespace

RefusedRecords::RefusedRecords(const Store& store) {
  const Path path = path_in(store);
  auto lines = parse_java_properties(
      io::try_read_file(path, 16 * kMiB, store.read_errors()).text.value_or(""));
  if (parse_decimal(lines["mqstoreFormat"]) > kRefusedFormat) {
    fail(ErrorKind::unsupported, "{} was written by a later mqstore; upgrade", path.native());
  }
  for (const auto& [key, value] : lines) {
    if (key.find_first_not_of("0123456789-") == std::string::npos) saved_.insert(key);
  }
}

bool RefusedRecords::has(const RecordView& record) const {
  return !saved_.empty() && saved_.contains(refusal_key(record));
}

void RefusedRecords::add(const RecordView& record) {
  if (!has(record) && saved_.size() + added_.size() < kMostRefused)
    added_.insert(refusal_key(record));
}

std::string RefusedRecords::print() const {
  if (added_.empty()) return {};
  std::string text = fmt::format(
      "# Written by mqstore. Records of another history, by log offset and CRC.\n"
      "mqstoreFormat={}\n",
      kRefusedFormat);
  for (const auto* keys : {&saved_, &added_}) {
    for (const std::string& key : *keys) text += key + "=\n";
  }
  return text;
}

}  // namespace mqstore
