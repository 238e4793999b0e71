#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/bytes.hpp"
#include "mqstore/message.hpp"

namespace mqstore {

/// The Java client compresses bodies from this size on.
inline constexpr std::size_t kCompressFromBytes = 4 * kKiB;
/// A body may grow to this; beyond it, decompression is refused.
inline constexpr std::size_t kMaxPlainBodyBytes = 64 * kMiB;

/// The codec that a sysFlag declares. Throws bad_input for a codec number RocketMQ does not have.
[[nodiscard]] Compression compression_of(std::int32_t flags);

/// The sysFlag bits that declare `codec`.
[[nodiscard]] std::int32_t compression_flags(Compression codec);

/// Replaces `out` with the compressed form of `plain`.
void compress(Compression codec, std::string_view plain, std::string& out);

/// The body as its producer gave it: `stored` itself, or a view of `scratch`.
/// Throws bad_input if it does not decompress, or would exceed kMaxPlainBodyBytes.
[[nodiscard]] std::string_view plain_body(std::int32_t flags, std::string_view stored,
                                          std::string& scratch);

}  // namespace mqstore
