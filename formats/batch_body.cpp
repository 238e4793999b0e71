#include "formats/batch_body.hpp"

#include "formats/bytes.hpp"
#include "formats/failure.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMemberFlagAt = 12, kBodyLengthAt = 16, kBodyAt = 20;

}  // namespace

void append_batch_member(std::string& batch, const BatchMember& member) {
  append_be(batch, static_cast<std::int32_t>(kBatchMemberOverheadBytes + member.body.size() +
                                             member.properties.size()));
  append_be<std::int64_t>(batch, 0);
  append_be(batch, member.flag);
  append_be(batch, static_cast<std::int32_t>(member.body.size()));
  batch += member.body;
  append_be(batch, static_cast<std::int16_t>(member.properties.size()));
  batch += member.properties;
}

std::vector<BatchMember> decode_batch_body(std::string_view batch) {
  std::vector<BatchMember> members;
  const auto require = [&](std::size_t bytes) {
    if (bytes > batch.size()) {
      fail(ErrorKind::bad_input, "member {} of the batch is truncated", members.size() + 1);
    }
  };
  while (!batch.empty()) {
    require(kBatchMemberOverheadBytes);
    const std::size_t body_bytes = load_be<std::uint32_t>(batch.data() + kBodyLengthAt);
    const std::size_t properties_at = kBatchMemberOverheadBytes + body_bytes;
    require(properties_at);
    const std::size_t properties_bytes = load_be<std::uint16_t>(&batch[kBodyAt + body_bytes]);
    require(properties_at + properties_bytes);
    members.push_back({load_be<std::int32_t>(batch.data() + kMemberFlagAt),
                       batch.substr(kBodyAt, body_bytes),
                       batch.substr(properties_at, properties_bytes)});
    batch.remove_prefix(properties_at + properties_bytes);
  }
  return members;
}

}  // namespace mqstore
