#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/host.hpp"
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
};

/// Collects the properties of a draft; a later value replaces an earlier one. It borrows names and
/// values until encode(), and can be reused without allocating.
class PropertyList {
 public:
  void clear() { pairs_.clear(); }
  /// Throws bad_input once there are more than a record could hold.
  void set(std::string_view name, std::string_view value);
  /// Empty if absent.
  [[nodiscard]] std::string_view get(std::string_view name) const;
  /// Valid until the next call. Throws bad_input for what the encoding cannot hold.
  [[nodiscard]] std::string_view encode();

 private:
  std::vector<std::pair<std::string_view, std::string_view>> pairs_;
  std::string encoded_;
};

/// Borrows from both arguments. Throws bad_input.
[[nodiscard]] MessageDraft draft_of(const Message& message, PropertyList& scratch);

}  // namespace mqstore
