#include <string>

#include "cli/framework/values.hpp"
#include "formats/host.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as the value of each kind of option.
void test_one(std::string_view input) {
  const auto survives_printing = [input](const auto& parse) {
    std::int64_t value = 0;
    return !accepts([&] { value = parse(input); }) ||
           (value >= 0 && parse(std::to_string(value)) == value);
  };
  require(survives_printing(cli::parse_size), "a size survives printing");
  require(survives_printing([](auto text) { return cli::parse_number(text, 0, INT64_MAX); }),
          "a number survives printing");
  accepts([&] { require(cli::parse_seconds(input) >= 0, "a wait is not negative"); });
  accepts([&] {
    const cli::NamedTime time = cli::parse_time(input);
    require(time.first <= time.last, "a time does not end before it begins");
  });

  Host host;
  if (!accepts([&] { host = Host::parse(input); })) return;
  require(Host::parse(host.text()).stored() == host.stored(), "a host survives printing");
}

}  // namespace mqstore::fuzz
