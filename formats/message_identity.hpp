#pragma once

#include "formats/record.hpp"

namespace mqstore {

/// A hash that is the same for a parked message and for each copy that a broker makes of it.
[[nodiscard]] std::uint64_t identity_of(const RecordView& record, std::string_view real_topic);

}  // namespace mqstore
