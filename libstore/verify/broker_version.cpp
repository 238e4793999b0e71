#include "libstore/verify/broker_version.hpp"

#include <array>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore {

BrokerVersion BrokerVersion::parse(std::string_view text) {
  constexpr std::array<BrokerVersion, 14> kLastOfLine{{{4, 2, 0},
                                                       {4, 3, 2},
                                                       {4, 4, 0},
                                                       {4, 5, 2},
                                                       {4, 6, 1},
                                                       {4, 7, 1},
                                                       {4, 8, 0},
                                                       {4, 9, 8},
                                                       {5, 0, 0},
                                                       {5, 1, 4},
                                                       {5, 2, 0},
                                                       {5, 3, 3},
                                                       {5, 4, 0},
                                                       {5, 5, 0}}};
  std::array<int, 3> parts{};
  std::size_t count = 0;
  std::string spelt(trim(text));  // A broker's own spelling is V4_9_4.
  std::ranges::replace(spelt, '_', '.');
  std::string_view rest = spelt;
  if (rest.starts_with('V') || rest.starts_with('v')) rest.remove_prefix(1);
  for (; count < parts.size() && !rest.empty(); ++count) {
    parts[count] = parse_decimal<std::int16_t>(take_until(rest, '.')).value_or(-1);
  }
  if (!rest.empty() || (parts[0] != 4 && parts[0] != 5) || parts[1] < 0 || parts[2] < 0) {
    fail(ErrorKind::bad_input, "'{}' is not a 4.x or 5.x broker version, such as 4.9.8 or 5.3.3",
         printable(text));
  }
  BrokerVersion version{parts[0], parts[1], parts[2]};
  for (const BrokerVersion& last : kLastOfLine) {
    if (count < 3 && last.generation == parts[0] && (count == 1 || last.feature == parts[1])) {
      version = last;
    }
  }
  return version;
}

std::string BrokerVersion::text() const {
  return fmt::format("{}.{}.{}", generation, feature, patch);
}

}  // namespace mqstore
