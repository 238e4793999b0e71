#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "libstore/producer/send_request.hpp"
#include "libstore/replay/message_rules.hpp"
#include "libstore/replay/target.hpp"

// Gives a stored message the form in which its queue on the target takes it.
namespace mqstore::replay {

/// What a stream's messages must fit.
struct QueueRules {
  [[nodiscard]] static QueueRules of(const SourceTopic& source, Target& target,
                                     const std::string& topic, const std::string& broker);

  std::string topic, broker;
  std::string message_type;  ///< Of the topic in the source.
  /// A batch queue gives consumers only inner batches. Where the target does not say whether it has
  /// one, a batch of one message is right for both kinds of queue.
  enum class Packing { none, inner_batches, one_by_one } packing = Packing::none;
};

/// Filled again for each message, in the same buffers. It borrows from the match.
struct OutgoingMessage {
  /// False if the message is due later than the target can delay it.
  [[nodiscard]] bool make(const Match& match, const Routing& routing, const QueueRules& rules,
                          Target& target, std::string_view name_space);

  /// An empty batch for this message and others like it. `empty` gives the address.
  [[nodiscard]] producer::SendRequest start_batch(const producer::SendRequest& empty) const;
  [[nodiscard]] producer::SendRequest alone(const producer::SendRequest& empty,
                                            const RecordView& record) const;

  std::string_view body;
  std::string decompressed;  ///< What `body` views, if it is not sent as stored.
  std::string properties;
  std::string shared_properties;  ///< What the header of its batch must show.
  std::int32_t sys_flag = 0;
  bool fits_batch = false;  ///< With other messages.
  bool is_packed = false;   ///< It must go in an inner batch.
  bool stays_retry = false;
};

}  // namespace mqstore::replay
