#include "libstore/io/seam.hpp"

#include <cerrno>
#include <system_error>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore::io {
namespace {

StepObserver step_observer;
ReadObserver read_observer;

std::string_view remedy(int error) {
  if (error == ENOSPC || error == EDQUOT) return "; free some space and run the command again";
  if (error == ELOOP) return "; it is a symbolic link, and mqstore does not write through those";
  if (error == EXDEV) return "; it must be on the same file system as the store's mqstore/ folder";
  return "";
}

}  // namespace

void set_step_observer(StepObserver observer) { step_observer = std::move(observer); }
void set_read_observer(ReadObserver observer) { read_observer = std::move(observer); }

int announce_read(const Path& path, Extent range) {
  return errno = read_observer ? read_observer(path, range) : 0;
}

int try_announce(Step step, const Path& path, const Path& other) {
  return errno = step_observer ? step_observer(step, path, other) : 0;
}

void announce(Step step, const Path& path, const Path& other) {
  if (try_announce(step, path, other) != 0) fail_with_errno("change", path);
}

void fail_with_errno(std::string_view action, const Path& path) {
  const int error = errno;
  fail(ErrorKind::io, "cannot {} {}: {}{}", action, printable(path.native()),
       std::generic_category().message(error), remedy(error));
}

}  // namespace mqstore::io
