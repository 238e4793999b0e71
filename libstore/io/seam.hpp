#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

// Every read of a file or directory, and every change to one, goes through io/ and is announced
// here just before it is made. Nothing is written through a mapping, so these steps are all there
// is.
namespace mqstore::io {

using Path = std::filesystem::path;

class ReadErrors;

/// A half-open range of bytes in a file.
struct Extent {
  std::int64_t begin = 0, end = 0;
};

enum class Step {
  create_file,
  create_directory,
  resize,
  write,
  set_attributes,
  rename,  ///< `path` becomes `other`.
  remove,  ///< A file, or a directory with all that it holds.
  sync_file,
  sync_directory,
  sync_file_system,
};

/// For fault tests. The observer may record the step, stop the process, or return an errno with
/// which the step then fails; 0 lets it go ahead. It is called on the thread that takes the step.
/// Set it only while no other thread uses the library.
using StepObserver = std::function<int(Step step, const Path& path, const Path& other)>;
void set_step_observer(StepObserver observer);
/// The same for reads. `range` is empty when a directory is listed. When a file is mapped, the
/// observer is asked about all of it, and if that fails, about each page.
using ReadObserver = std::function<int(const Path& path, Extent range)>;
void set_read_observer(ReadObserver observer);

/// Throws an io Error if the observer fails the step.
void announce(Step step, const Path& path, const Path& other = {});
/// These set errno to the observer's answer, and return it.
[[nodiscard]] int try_announce(Step step, const Path& path, const Path& other);
[[nodiscard]] int announce_read(const Path& path, Extent range);

/// Throws an io Error: "cannot ACTION PATH: the text of errno".
[[noreturn]] void fail_with_errno(std::string_view action, const Path& path);

}  // namespace mqstore::io
