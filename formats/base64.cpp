#include "formats/base64.hpp"

// Beast's codec needs no library at run time, which keeps OpenSSL out of the store library.
#include <boost/beast/core/detail/base64.hpp>

namespace mqstore {

namespace codec = boost::beast::detail::base64;

char* put_base64(char* out, std::string_view bytes) {
  return out + codec::encode(out, bytes.data(), bytes.size());
}

bool decode_base64(std::string_view text, std::string& out) {
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  out.resize(codec::decoded_size(digits.size() + 4));
  const auto [written, read] = codec::decode(out.data(), digits.data(), digits.size());
  out.resize(written);
  return read == digits.size() && digits.size() % 4 != 1 && text.size() - digits.size() <= 2;
}

}  // namespace mqstore
