#include "formats/compression.hpp"

#include <libdeflate.h>
#include <lz4frame.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>

#include "formats/failure.hpp"
#include "formats/sys_flag.hpp"

namespace mqstore {
namespace {

constexpr int kLevel = 5;  // The Java client's default.

template <typename T, typename Result>
std::unique_ptr<T, Result (*)(T*)> own(T* context, Result (*release)(T*)) {
  if (context == nullptr) throw std::bad_alloc();
  return {context, release};
}

// Java's streaming encoders store no content size, so each decoder is tried with growing room.
enum class Outcome { done, needs_room, corrupt };

Outcome inflate_zlib(std::string_view stored, std::string& out) {
  thread_local const auto context =
      own(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::size_t size = 0;
  const auto result = libdeflate_zlib_decompress(context.get(), stored.data(), stored.size(),
                                                 out.data(), out.size(), &size);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return Outcome::needs_room;
  out.resize(size);
  return result == LIBDEFLATE_SUCCESS ? Outcome::done : Outcome::corrupt;
}

Outcome inflate_lz4(std::string_view stored, std::string& out) {
  LZ4F_dctx* created = nullptr;
  LZ4F_createDecompressionContext(&created, LZ4F_VERSION);
  const auto context = own(created, LZ4F_freeDecompressionContext);
  std::size_t size = out.size(), consumed = stored.size();
  const std::size_t wanted =
      LZ4F_decompress(context.get(), out.data(), &size, stored.data(), &consumed, nullptr);
  if (LZ4F_isError(wanted) != 0) return Outcome::corrupt;
  if (wanted != 0) return size == out.size() ? Outcome::needs_room : Outcome::corrupt;
  out.resize(size);
  return Outcome::done;
}

Outcome inflate_zstd(std::string_view stored, std::string& out) {
  thread_local const auto context = own(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const std::size_t size =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), stored.data(), stored.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return Outcome::needs_room;
  if (ZSTD_isError(size) != 0) return Outcome::corrupt;
  out.resize(size);
  return Outcome::done;
}

Outcome inflate(Compression codec, std::string_view stored, std::string& out) {
  if (codec == Compression::lz4) return inflate_lz4(stored, out);
  return codec == Compression::zstd ? inflate_zstd(stored, out) : inflate_zlib(stored, out);
}

}  // namespace

Compression compression_of(std::int32_t flags) {
  if ((flags & sys_flag::kCompressed) == 0) return Compression::none;
  switch (flags & sys_flag::kCodecMask) {
    case 0:
    case sys_flag::kZlib:
      return Compression::zlib;
    case sys_flag::kLz4:
      return Compression::lz4;
    case sys_flag::kZstd:
      return Compression::zstd;
    default:
      fail(ErrorKind::bad_input, "sysFlag {} names an unknown kind of compression", flags);
  }
}

std::int32_t compression_flags(Compression codec) {
  if (codec == Compression::none) return 0;
  if (codec == Compression::zlib) return sys_flag::kCompressed | sys_flag::kZlib;
  return sys_flag::kCompressed | (codec == Compression::lz4 ? sys_flag::kLz4 : sys_flag::kZstd);
}

void compress(Compression codec, std::string_view plain, std::string& out) {
  // With room for the worst case, none of the encoders can fail.
  switch (codec) {
    case Compression::none:
      out = plain;
      break;
    case Compression::zlib: {
      thread_local const auto context =
          own(libdeflate_alloc_compressor(kLevel), libdeflate_free_compressor);
      out.resize(libdeflate_zlib_compress_bound(context.get(), plain.size()));
      out.resize(libdeflate_zlib_compress(context.get(), plain.data(), plain.size(), out.data(),
                                          out.size()));
      break;
    }
    case Compression::lz4: {
      LZ4F_preferences_t preferences{};
      preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // lz4-java reads no other.
      out.resize(LZ4F_compressFrameBound(plain.size(), &preferences));
      out.resize(
          LZ4F_compressFrame(out.data(), out.size(), plain.data(), plain.size(), &preferences));
      break;
    }
    case Compression::zstd: {
      thread_local const auto context = own(ZSTD_createCCtx(), ZSTD_freeCCtx);
      out.resize(ZSTD_compressBound(plain.size()));
      out.resize(ZSTD_compressCCtx(context.get(), out.data(), out.size(), plain.data(),
                                   plain.size(), kLevel));
      break;
    }
  }
}

std::string_view plain_body(std::int32_t flags, std::string_view stored, std::string& scratch) {
  const Compression codec = compression_of(flags);
  if (codec == Compression::none) return stored;
  for (std::size_t room = std::max<std::size_t>(stored.size() * 8, 16 * kKiB);; room *= 8) {
    scratch.resize(std::min(room, kMaxPlainBodyBytes));
    const Outcome outcome = inflate(codec, stored, scratch);
    if (outcome == Outcome::done) return scratch;
    if (outcome == Outcome::corrupt) {
      fail(ErrorKind::bad_input, "the body is marked as compressed but does not decompress");
    }
    if (room >= kMaxPlainBodyBytes) {
      fail(ErrorKind::bad_input, "the body decompresses to more than the limit of {} MiB",
           kMaxPlainBodyBytes / kMiB);
    }
  }
}

}  // namespace mqstore
