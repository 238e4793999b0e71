#pragma once

#include "libstore/io/file_chain.hpp"

namespace mqstore {

/// The size that the segments of a plain log should have. A FileChain goes by the sizes of its
/// files, which misleads if they were all cut short, or if none has a segment's name.
[[nodiscard]] std::int64_t true_segment_bytes(const io::FileChain& chain,
                                              std::int64_t expected_bytes, io::ReadErrors* errors);

}  // namespace mqstore
