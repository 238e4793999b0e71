#include "libstore/replay/resume_file.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as the file of `replay --resume`.
void test_one(std::string_view input) {
  const auto file = put_file("resume.json", input);
  replay::ResumePoints points;
  if (!accepts([&] { points = replay::load_resume_points(file); })) return;
  replay::ResumeFile(file, points).close();
  require(replay::load_resume_points(file) == points, "progress survives saving");
}

}  // namespace mqstore::fuzz
