#include "tests/fuzz/fuzz.hpp"

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "tests/support/scratch.hpp"

namespace mqstore::fuzz {

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", what);
  std::abort();
}

std::uint8_t take_choice(std::string_view& input) {
  if (input.empty()) return 0;
  const auto choice = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  return choice;
}

const std::filesystem::path& store_root() {
  static const testing::Scratch scratch;
  std::filesystem::create_directory(scratch.path() / "commitlog");
  return scratch.path();
}

std::filesystem::path put_file(const std::filesystem::path& name, std::string_view bytes) {
  std::filesystem::path path = store_root() / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  require(file.write(bytes.data(), std::ssize(bytes)).flush().good(), "the input can be saved");
  return path;
}

}  // namespace mqstore::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mqstore::fuzz::test_one({reinterpret_cast<const char*>(data), size});
  return 0;
}
