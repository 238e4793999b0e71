#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/bytes.hpp"

// A frame of the remoting protocol, the same in both directions:
// | bytes that follow (4) | header type (1) | header length (3) | header | body |
// A header of type 0 is JSON. One of type 1 is:
// | code (2) | language (1) | version (2) | opaque (4) | flag (4) | length (4), remark |
// | length (4), fields, each: length (2), name, length (4), value |
namespace mqstore {

/// Prefix included. A server hangs up on anything larger.
inline constexpr std::size_t kMaxFrameBytes = 16 * kMiB;

/// We speak as 4.9.8 does: new enough for routes in standard JSON.
inline constexpr std::int32_t kProtocolVersion = 409;

namespace request_code {
inline constexpr std::int32_t kQueryOffset = 14, kUpdateOffset = 15, kCreateTopic = 17,
                              kBrokerConfig = 26, kMaxOffset = 30, kMinOffset = 31, kHeartbeat = 34,
                              kUnregister = 35, kRoute = 105, kClusterInfo = 106,
                              kCreateGroup = 200, kAllGroups = 201, kConsumers = 203, kSend = 310,
                              kSendBatch = 320, kTopicConfig = 351;
}  // namespace request_code

namespace reply_code {
inline constexpr std::int32_t kSuccess = 0, kSystemError = 1, kBusy = 2, kNotSupported = 3,
                              kFlushTimeout = 10, kNoReplica = 11, kReplicaTimeout = 12,
                              kUnavailable = 14, kNoPermission = 16, kNoTopic = 17, kNotFound = 22,
                              kNoGroup = 26, kNoBuyer = 204, kOtherUnit = 205, kNoConsumer = 206,
                              kGoAway = 1500;
}  // namespace reply_code

struct FrameHeader {
  static constexpr std::int32_t kReplyFlag = 0x1, kOnewayFlag = 0x2;

  std::int32_t code = 0;
  std::vector<std::pair<std::string, std::string>> fields;
  std::int32_t flag = 0;
  std::int32_t opaque = 0;  ///< The request's number, which its reply repeats.
  std::int32_t version = kProtocolVersion;
  std::string remark;

  /// Empty if absent: the protocol does not tell the two apart.
  [[nodiscard]] std::string_view field(std::string_view name) const;
  [[nodiscard]] bool is_reply() const { return (flag & kReplyFlag) != 0; }
  [[nodiscard]] bool is_oneway() const { return (flag & kOnewayFlag) != 0; }
};

struct Frame {
  FrameHeader header;
  std::string body;
};

/// Always with a binary header, which every release reads. Empty fields are left out.
[[nodiscard]] std::string encode_frame(const FrameHeader& header, std::string_view body);

/// Removes the first frame from `stream`, or returns nothing if it has not arrived in full.
/// Throws bad_input for a length or a header that no frame can have.
[[nodiscard]] std::optional<Frame> take_frame(std::string_view& stream);

}  // namespace mqstore
