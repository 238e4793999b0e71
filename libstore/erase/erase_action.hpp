#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "formats/text.hpp"

// A journal has no field for the number of erased records. So the message of the erase's action
// starts with that number in plain digits and a space. The words after it may change.
namespace mqstore {

[[nodiscard]] inline std::string erase_action_message(std::int64_t records) {
  return fmt::format(
      "{} {}", records,
      records == 1 ? "record replaced with a stand-in" : "records replaced with stand-ins");
}

[[nodiscard]] inline std::int64_t records_in_erase_action(std::string_view message) {
  return parse_decimal(take_until(message, ' ')).value_or(0);
}

}  // namespace mqstore
