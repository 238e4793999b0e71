#include "libstore/producer/addresses.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::producer {
namespace {

constexpr std::string_view kHttpScheme = "http://";
constexpr std::size_t kMaxHostBytes = 255;

bool is_visible_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

std::optional<Endpoint> parse_endpoint(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = parse_decimal<std::uint16_t>(address.substr(colon + 1));
  std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!port || *port == 0 || host.empty() || host.size() > kMaxHostBytes ||
      !is_visible_ascii(host) || host.find_first_of(",/@[]") != std::string_view::npos) {
    return std::nullopt;
  }
  return Endpoint{std::string(host), *port};
}

std::vector<std::string> parse_name_servers(std::string_view list) {
  std::vector<std::string> addresses;
  for_each_piece(list, ';', [&](std::string_view address) {
    address = trim(address);
    if (address.starts_with(kHttpScheme)) address.remove_prefix(kHttpScheme.size());
    if (address.empty()) return;
    if (!parse_endpoint(address)) {
      fail(ErrorKind::bad_input,
           "'{}' is not a name server address; write HOST:PORT (usually 9876), with ';' between "
           "several",
           printable(address.substr(0, kMaxHostBytes)));
    }
    addresses.emplace_back(address);
  });
  if (addresses.empty()) fail(ErrorKind::bad_input, "the list of name servers is empty");
  return addresses;
}

HttpUrl parse_http_url(std::string_view url) {
  if (url.starts_with(kHttpScheme) && is_visible_ascii(url)) {
    std::string_view path = url.substr(kHttpScheme.size());
    const std::string authority(take_until(path, '/'));
    const bool has_port = authority.find(':') != std::string::npos && !authority.ends_with(']');
    if (const auto endpoint = parse_endpoint(has_port ? authority : authority + ":80")) {
      return {*endpoint, authority, "/" + std::string(path)};
    }
  }
  // The URL is not repeated, since a refused one may hold a password.
  fail(ErrorKind::bad_input, "the address server must be given as http://HOST[:PORT]/PATH");
}

}  // namespace mqstore::producer
