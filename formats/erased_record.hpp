#pragma once

#include <string>

#include "formats/record.hpp"

namespace mqstore {

/// What takes the place of an intact record that is erased, with the same size and offsets. Empty
/// if the record is too small for that.
[[nodiscard]] std::string stand_in_for_erased(const RecordView& record);

}  // namespace mqstore
