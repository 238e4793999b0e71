#include "libstore/write/derived_ids.hpp"

#include <string>

#include "formats/hashes.hpp"
#include "formats/unique_key.hpp"

namespace mqstore {

std::string_view id_placeholder() {
  static const std::string placeholder(UniqueKey(0, 0).text().size(), '\xFF');
  return placeholder;
}

void fill_in_id(std::span<char> record, std::size_t from, const RecordPlace& place) {
  const std::string_view bytes(record.data(), record.size()), placeholder = id_placeholder();
  const auto seconds = static_cast<std::uint64_t>(place.store_timestamp / 1000);
  const UniqueKey id(seconds << 32 | static_cast<std::uint32_t>(masked_crc32(bytes)),
                     place.log_offset.value);
  while ((from = bytes.find(placeholder, from)) != std::string_view::npos) {
    id.text().copy(&record[from], placeholder.size());
  }
}

}  // namespace mqstore
