#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/batch_body.hpp"
#include "formats/frame.hpp"
#include "formats/route.hpp"
#include "mqstore/producer.hpp"

namespace mqstore::producer {

/// Room for the properties that a broker adds, within the limit of a record.
inline constexpr std::size_t kBrokerPropertiesBytes = 256;

/// Each gives a message its type, which a proxy checks against the topic's. A broker also reads the
/// last two, to choose the message's queue and its light queue.
inline constexpr std::string_view kPriority = "_SYS_MSG_PRIORITY_", kLiteTopic = "__LITE_TOPIC";

/// What one send request carries: a message or a batch, validated and encoded.
struct SendRequest {
  std::string topic;  ///< With its namespace.
  Destination to;
  std::optional<std::int32_t> queue_id;
  std::int32_t sys_flag = 0, flag = 0, reconsume_times = 0;
  Timestamp born_timestamp = 0;
  std::string properties;
  std::string body;
  std::size_t batch_members = 0;  ///< 0 for a single message.
  bool wait_for_store = true;
  bool oneway = false;
  bool may_join_batch = false;
  /// Encoded properties that a batch must show in its header, and that its members so must share.
  std::string shared_properties;
  /// For a retry topic: the count from which a broker makes the message a dead letter.
  std::optional<std::int32_t> max_reconsume_times;

  [[nodiscard]] std::size_t messages() const { return batch_members == 0 ? 1 : batch_members; }
  [[nodiscard]] bool is_bound_to_queue() const { return queue_id || to.key; }

  /// An empty batch with everything that this message would share with the other members.
  [[nodiscard]] SendRequest start_batch() const;
  /// For a batch: replaces the properties of its header.
  void share(std::string_view encoded);
  void add_member(const BatchMember& member);
  /// For a batch: about what the broker will write, which is what its size limits apply to.
  [[nodiscard]] std::size_t stored_bytes() const;
  [[nodiscard]] std::size_t stored_bytes_with(const BatchMember& member) const;
};

/// Gets a batch's result with its first queue offset, and every offset id, comma-separated.
using Completion = std::function<void(SendResult)>;

/// Whether a record can hold so many bytes of properties beside those that a broker adds.
[[nodiscard]] bool has_room(std::size_t properties_bytes);

/// Whether a broker acts on this property of a single message, but ignores it in a batch.
[[nodiscard]] bool needs_single_send(std::string_view property_name, std::string_view value);

/// Validates and encodes. Gives the message a UNIQ_KEY if it has none, and takes its body.
[[nodiscard]] SendRequest make_request(Message& message, const Destination& to,
                                       const ProducerOptions& options);
[[nodiscard]] SendRequest make_batch_request(std::vector<Message>& messages, const Destination& to,
                                             const ProducerOptions& options);

[[nodiscard]] FrameHeader request_header(const SendRequest& request, const std::string& group,
                                         const RouteQueue& queue);

/// One result for each member, out of the batch's.
[[nodiscard]] std::vector<SendResult> split_result(SendResult batch, std::size_t members);

}  // namespace mqstore::producer
