#include "libstore/index/index_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "formats/text.hpp"
#include "libstore/io/environment.hpp"

namespace mqstore {
namespace {

/// yyyyMMddHHmmssSSS in local time, as a number.
std::int64_t digits_of(Timestamp time) {
  const std::time_t seconds = time / 1000;
  std::tm local{};
  ::localtime_r(&seconds, &local);
  std::array<char, 32> text{};
  const std::size_t length = std::strftime(text.data(), text.size(), "%Y%m%d%H%M%S", &local);
  return parse_decimal({text.data(), length}).value_or(0) * 1000 + time % 1000;
}

}  // namespace

std::string next_index_name(const std::string& previous, Timestamp stored) {
  const std::int64_t wanted = digits_of(std::clamp<Timestamp>(stored, 0, io::now()));
  const std::int64_t last = std::min(parse_decimal(previous).value_or(0), INT64_MAX - 1);
  return fmt::format("{:017}", std::max(wanted, last + 1));
}

}  // namespace mqstore
