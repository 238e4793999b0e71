#include "libstore/replay/progress.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as the file of `replay --resume`.
void test_one(std::string_view input) {
  const auto file = put_file("resume.json", input);
  replay::Marks marks;
  if (!accepts([&] { marks = replay::load_marks(file); })) return;
  replay::ProgressFile(file, marks).close();
  require(replay::load_marks(file) == marks, "progress survives saving");
}

}  // namespace mqstore::fuzz
