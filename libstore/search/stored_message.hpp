#pragma once

#include "formats/record.hpp"
#include "mqstore/message.hpp"

namespace mqstore {

/// A copy that owns its bytes, with the body decompressed. Throws damaged if that fails.
[[nodiscard]] StoredMessage to_message(const RecordView& record);

/// The same with another body.
[[nodiscard]] StoredMessage to_message(const RecordView& record, std::string_view body);

}  // namespace mqstore
