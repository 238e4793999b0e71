#include "libstore/producer/signature.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

namespace mqstore::producer {

void sign(FrameHeader& header, std::string_view body, const Credentials& credentials) {
  header.fields.emplace_back("AccessKey", credentials.access_key);
  header.fields.emplace_back("SecurityToken", credentials.security_token);
  std::sort(header.fields.begin(), header.fields.end());
  std::string content;
  for (const auto& field : header.fields) content += field.second;
  content += body;

  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  HMAC(EVP_sha1(), credentials.secret_key.data(), static_cast<int>(credentials.secret_key.size()),
       reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest.data(),
       nullptr);
  std::array<unsigned char, 2 * SHA_DIGEST_LENGTH> base64{};
  const int length = EVP_EncodeBlock(base64.data(), digest.data(), SHA_DIGEST_LENGTH);
  header.fields.emplace_back("Signature", std::string(base64.begin(), base64.begin() + length));
}

}  // namespace mqstore::producer
