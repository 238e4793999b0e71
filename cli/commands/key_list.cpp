#include "cli/commands/key_list.hpp"

#include <algorithm>
#include <fstream>

#include "cli/framework/console.hpp"
#include "formats/buffer.hpp"
#include "formats/byte_order_mark.hpp"
#include "formats/bytes.hpp"
#include "formats/text.hpp"

namespace mqstore::cli {

std::vector<std::string> read_key_list(const std::string& file) {
  constexpr std::size_t kMostBytes = 32 * kMiB, kMostKeys = 500'000;
  std::ifstream stream(file == "-" ? "/dev/stdin" : file, std::ios::binary);
  Buffer bytes;
  char* start = bytes.room(kMostBytes + 1);
  if (!stream.is_open() || stream.read(start, kMostBytes + 1).bad()) fail_with_errno("read", file);
  bytes.keep(start + stream.gcount());
  const auto refuse_more = [&] {
    fail(ErrorKind::bad_input, "{} has over {} keys or 32 MiB; split it", file, kMostKeys);
  };
  if (bytes.size() > kMostBytes) refuse_more();
  std::replace(start, start + bytes.size(), '\r', '\n');

  std::vector<std::string> keys;
  for_each_piece(without_byte_order_mark(bytes.view()), '\n', [&](std::string_view line) {
    std::string_view key = trim(line);
    if (key.size() >= 2 && key.front() == '"' && key.back() == '"') {  // As a CSV has it.
      key = key.substr(1, key.size() - 2);
    }
    if (!is_utf8(key) || key.find('\0') != std::string_view::npos) {
      fail(ErrorKind::bad_input, "{} is not UTF-8, as keys are; save it as UTF-8", file);
    }
    if (key.find_first_of(" \t") != std::string_view::npos) {
      fail(ErrorKind::bad_input,
           "{} has the line '{}', but a key has no spaces; give one key per line", file,
           printable(key.substr(0, 80)));
    }
    if (keys.size() == kMostKeys) refuse_more();
    if (!key.empty()) keys.emplace_back(key);
  });
  if (keys.empty()) fail(ErrorKind::bad_input, "{} has no keys", file);
  return keys;
}

}  // namespace mqstore::cli
