#include "libstore/producer/addresses.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as each kind of address that a user or a server gives. Nothing is connected to.
void test_one(std::string_view input) {
  (void)producer::parse_endpoint(input);
  accepts([&] { (void)producer::parse_http_url(input); });
  accepts([&] {
    for (const std::string& address : producer::parse_name_servers(input)) {
      require(producer::parse_endpoint(address).has_value(), "a list holds only usable addresses");
    }
  });
}

}  // namespace mqstore::fuzz
