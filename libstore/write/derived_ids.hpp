#pragma once

#include <span>
#include <string_view>

#include "formats/record_encoder.hpp"

// Ids for a reproducible store. They depend on a record's place, which is known only after the
// record has been encoded, so it is encoded with a placeholder.
namespace mqstore {

/// As long as an id. It is not UTF-8, so no property of a message holds it.
[[nodiscard]] std::string_view id_placeholder();

/// Replaces each placeholder from byte `from` on. The id is made of the record's time, its bytes
/// and its log offset, so no two in a store are equal. Call it before place_record().
void fill_in_id(std::span<char> record, std::size_t from, const RecordPlace& place);

}  // namespace mqstore
