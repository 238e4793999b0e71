#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

// Every change to a file system goes through io/, and is announced here just before it is made.
// Nothing is written through a mapping, so these steps are all there is.
namespace mqstore::io {

using Path = std::filesystem::path;

enum class Step {
  create_file,
  create_directory,
  resize,
  write,
  set_attributes,
  rename,    ///< `path` becomes `other`.
  exchange,  ///< `path` and `other` trade places.
  remove,    ///< A file, or a directory with all that it holds.
  sync_file,
  sync_directory,
  sync_file_system,
};

/// For fault tests. The observer may record the step, stop the process, or return an errno with
/// which the step then fails; 0 lets it go ahead. It is called on the thread that takes the step.
/// Set it only while no other thread uses the library.
using StepObserver = std::function<int(Step step, const Path& path, const Path& other)>;
void set_step_observer(StepObserver observer);

void announce(Step step, const Path& path, const Path& other = {});

/// Throws an io Error: "cannot ACTION PATH: the text of errno".
[[noreturn]] void fail_with_errno(std::string_view action, const Path& path);

}  // namespace mqstore::io
