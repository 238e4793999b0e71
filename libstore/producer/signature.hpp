#pragma once

#include <string_view>

#include "formats/frame.hpp"
#include "mqstore/producer.hpp"

namespace mqstore::producer {

/// Adds the fields that ACL 1.0 and 2.0 check. No field may change afterwards.
void sign(FrameHeader& header, std::string_view body, const Credentials& credentials);

}  // namespace mqstore::producer
