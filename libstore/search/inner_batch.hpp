#pragma once

#include <functional>
#include <string_view>

#include "formats/record.hpp"

namespace mqstore {

/// Visits each message of an inner batch as the record that it would be on its own, with its own
/// queue offset and the batch's log offset. Throws bad_input, before any visit, if `plain_body` is
/// not a batch.
void for_each_member_record(const RecordView& batch, std::string_view plain_body,
                            const std::function<void(const RecordView&)>& visit);

}  // namespace mqstore
