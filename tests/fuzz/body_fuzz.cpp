#include <array>

#include "formats/base64.hpp"
#include "formats/batch_body.hpp"
#include "formats/compression.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {
namespace {

void check_batch(std::string_view body) {
  std::vector<BatchMember> members;
  if (!accepts([&] { members = decode_batch_body(body); })) return;
  std::string encoded;
  for (const BatchMember& member : members) append_batch_member(encoded, member);
  const auto again = decode_batch_body(encoded);
  require(std::equal(members.begin(), members.end(), again.begin(), again.end(),
                     [](const BatchMember& a, const BatchMember& b) {
                       return a.flag == b.flag && a.body == b.body && a.properties == b.properties;
                     }),
          "a batch survives encoding");
}

void check_compression(Compression codec, std::string_view body) {
  std::string packed, scratch;
  accepts([&] {
    require(plain_body(compression_flags(codec), body, scratch).size() <= kMaxPlainBodyBytes,
            "a plain body is bounded");
  });
  compress(codec, body, packed);
  require(plain_body(compression_flags(codec), packed, scratch) == body,
          "a body survives compression");
}

void check_base64(std::string_view body) {
  std::string text(body.size() * 4 / 3 + 4, '\0'), bytes;
  (void)decode_base64(body, bytes);
  text.resize(put_base64(text.data(), body) - text.data());
  require(decode_base64(text, bytes) && bytes == body, "a body survives Base64");
}

}  // namespace

/// After a byte that chooses the codec, the input as a body: compressed, a batch, and in Base64.
void test_one(std::string_view input) {
  constexpr std::array kCodecs{Compression::zlib, Compression::lz4, Compression::zstd};
  const Compression codec = kCodecs[take_choice(input) % kCodecs.size()];
  check_compression(codec, input);
  check_batch(input);
  check_base64(input);
}

}  // namespace mqstore::fuzz
