#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/message_draft.hpp"

namespace mqstore {

/// What the user has said about every message. It beats what a message says itself.
struct MessageOverrides {
  std::optional<std::string> topic;
  std::optional<std::int32_t> queue_id;
  Properties properties;
};

/// Reads the message object, the inverse of MessageJsonWriter. It keeps its buffers between calls,
/// so it allocates nothing per message; use one per thread.
class MessageJsonReader {
 public:
  /// This many bytes after a line must be readable. Their values do not matter.
  static constexpr std::size_t kPaddingBytes = 64;
  static constexpr std::size_t kMaxBodyDepth = 512;

  explicit MessageJsonReader(MessageOverrides overrides);
  MessageJsonReader(MessageJsonReader&&) noexcept;
  ~MessageJsonReader();

  /// Valid while `line` is, and until the next call. Throws bad_input, naming the cause.
  [[nodiscard]] const MessageDraft& read(std::string_view line);

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace mqstore
