#pragma once

#include "mqstore/producer.hpp"

namespace mqstore::producer {

/// With the name servers and the namespace filled in, and the group under that namespace.
/// Throws bad_input, giving the rule, for a value that cannot be used.
[[nodiscard]] ProducerOptions completed(ProducerOptions options);

}  // namespace mqstore::producer
