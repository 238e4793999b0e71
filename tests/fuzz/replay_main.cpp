#include <cstdio>
#include <fstream>
#include <iterator>
#include <vector>

#include "tests/fuzz/fuzz.hpp"

/// Stands in for libFuzzer in an ordinary build: runs the target on every file in the given
/// folders, whole and cut short.
int main(int argc, char** argv) {
  int inputs = 0;
  for (int i = 1; i < argc; ++i) {
    for (const auto& entry : std::filesystem::directory_iterator(argv[i])) {
      std::fprintf(stderr, "%s\n", entry.path().c_str());
      std::ifstream file(entry.path(), std::ios::binary);
      const std::vector<char> whole(std::istreambuf_iterator<char>(file), {});
      for (auto size = std::ssize(whole); size > 0; size = size * 7 / 8) {
        // A copy of its own, so that ASan sees a read past its end.
        const std::vector<char> input(whole.begin(), whole.begin() + size);
        mqstore::fuzz::test_one({input.data(), input.size()});
      }
      ++inputs;
    }
  }
  mqstore::fuzz::test_one("");
  mqstore::fuzz::require(inputs > 0, "there are inputs to replay");
}
