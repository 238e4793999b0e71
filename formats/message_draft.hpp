#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/host.hpp"
#include "formats/property_list.hpp"
#include "mqstore/message.hpp"

namespace mqstore {

/// A message on its way to a store or a broker. It borrows its bytes from whoever made it.
struct MessageDraft {
  std::string_view topic;
  std::string_view body;        ///< Not compressed.
  std::string_view properties;  ///< Encoded, each name once, none that depends on position.
  std::optional<std::int32_t> queue_id;
  std::int32_t flag = 0, sys_flag = 0;
  std::optional<Timestamp> born_timestamp, store_timestamp;
  std::optional<Host> born_host, store_host;
  std::int32_t reconsume_times = 0;
  std::int64_t prepared_offset = 0;
  bool is_dumped = false;  ///< It says where it lay in a log.
};

/// Borrows from both arguments. Throws bad_input.
[[nodiscard]] MessageDraft draft_of(const Message& message, PropertyList& scratch);

}  // namespace mqstore
