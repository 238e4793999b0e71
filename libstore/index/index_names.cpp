#include "libstore/index/index_names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

/// yyyyMMddHHmmssSSS in local time, as a number.
std::int64_t digits_of(Timestamp time) {
  return parse_decimal(runtime::local_time(time, "%Y%m%d%H%M%S")).value_or(0) * 1000 + time % 1000;
}

}  // namespace

std::string next_index_name(const std::string& previous, Timestamp stored) {
  const std::int64_t wanted = digits_of(std::clamp<Timestamp>(stored, 0, runtime::now()));
  const std::int64_t last = std::min(parse_decimal(previous).value_or(0), INT64_MAX - 1);
  return fmt::format("{:017}", std::max(wanted, last + 1));
}

}  // namespace mqstore
