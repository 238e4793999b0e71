#include "cli/sending/credentials.hpp"

#include <cstdlib>
#include <fstream>

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/seam.hpp"

namespace mqstore::cli {
namespace {

constexpr std::int64_t kMaxFileBytes = 64 * kKiB;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return std::string(trim(value == nullptr ? "" : value));
}

// Read as a stream, so that it may be a pipe from a secret store.
std::string read_text(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxFileBytes, '\0');
  stream.read(text.data(), kMaxFileBytes);
  if (stream) fail(ErrorKind::bad_input, "{} is too large to be an ACL file", file.native());
  if (!stream.eof()) io::fail_with_errno("read", file);
  text.resize(stream.gcount());
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

/// Quotes are YAML's, and so is a comment after a space.
std::string_view bare_value(std::string_view value) {
  value = trim(value);
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t closing = value.find(value.front(), 1);
    if (closing != std::string_view::npos) return value.substr(1, closing - 1);
  }
  return trim(value.substr(0, value.find(" #")));
}

}  // namespace

Credentials load_credentials(const std::filesystem::path& file) {
  if (file.empty()) {
    return {environment("MQSTORE_ACCESS_KEY"), environment("MQSTORE_SECRET_KEY"),
            environment("MQSTORE_SECURITY_TOKEN")};
  }
  Credentials found;
  for_each_piece(read_text(file), '\n', [&](std::string_view line) {
    const std::size_t separator = line.find_first_of(":=");
    const std::string_view name = trim(line.substr(0, separator));
    std::string* target = name == "accessKey"       ? &found.access_key
                          : name == "secretKey"     ? &found.secret_key
                          : name == "securityToken" ? &found.security_token
                                                    : nullptr;
    if (target == nullptr || separator == std::string_view::npos) return;
    if (!target->empty()) fail(ErrorKind::bad_input, "{} has {} twice", file.native(), name);
    *target = bare_value(line.substr(separator + 1));
  });
  if (found.access_key.empty() || found.secret_key.empty()) {
    fail(ErrorKind::bad_input, "{} needs the lines 'accessKey: ...' and 'secretKey: ...', in UTF-8",
         file.native());
  }
  return found;
}

}  // namespace mqstore::cli
