#include "tests/support/scratch.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

namespace mqstore::testing {

std::filesystem::path testdata(const std::string& name) {
  return std::filesystem::path(MQSTORE_TESTDATA) / name;
}

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "mqstore-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::unpack(const std::string& name) const {
  const std::string command = fmt::format("tar --zstd -xf '{}' -C '{}'",
                                          testdata(name + ".tar.zst").string(), path_.string());
  if (std::system(command.c_str()) != 0) throw std::runtime_error("failed: " + command);
  return path_ / name;
}

}  // namespace mqstore::testing
