#include "cli/input/block_reader.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cli/framework/interrupt.hpp"
#include "libstore/io/seam.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kBlockBytes = kMiB;
constexpr std::size_t kNone = std::string_view::npos;

}  // namespace

BlockReader::BlockReader(const InputArguments& arguments)
    : arguments_(arguments), separator_(arguments.null_separated ? '\0' : '\n') {
  for (const std::string& file : arguments.files) {
    struct stat status {};
    const int result = file == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(file.c_str(), &status);
    if (result != 0 || !S_ISREG(status.st_mode)) {
      total_bytes_ = 0;
      break;
    }
    total_bytes_ += status.st_size;
  }
}

bool BlockReader::open_source() {
  if (next_file_ == arguments_.files.size()) return false;
  const std::string& file = arguments_.files[next_file_++];
  source_ = file == "-" ? "standard input" : file;
  descriptor_ = file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) io::fail_with_errno("read", source_);
  ::fcntl(descriptor_, F_SETPIPE_SZ, kBlockBytes);  // A larger pipe means fewer, larger commits.
  at_start_ = true;
  discarding_ = false;
  return true;
}

void BlockReader::close_source() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

bool BlockReader::has_more_now() const {
  pollfd readable{descriptor_, POLLIN, 0};
  return ::poll(&readable, 1, 0) > 0 && !interrupted();
}

bool BlockReader::read_more(Buffer& bytes) {
  char* at = bytes.room(kBlockBytes);
  const ssize_t got = ::read(descriptor_, at, kBlockBytes);
  if (got < 0 && errno != EINTR && errno != EAGAIN) io::fail_with_errno("read", source_);
  if (got > 0) bytes.keep(at + got);
  return got != 0;
}

/// False if nothing came of the current source, which is then closed or cut off.
bool BlockReader::fill(InputBlock& block) {
  const bool whole_file = arguments_.format == InputFormat::raw;
  Buffer& bytes = block.bytes;
  bytes.append(std::exchange(carried_, {}));
  std::size_t lines_end = kNone;
  for (std::size_t searched = 0;
       lines_end == kNone || (bytes.size() < kBlockBytes / 2 && has_more_now());) {
    if (lines_end == kNone && !wait_for_input(descriptor_)) {
      cut_off_ = true;
      return false;
    }
    if (!read_more(bytes)) {
      close_source();
      return whole_file || !bytes.empty();
    }
    if (discarding_) {
      const std::size_t end = bytes.view().find(separator_);
      discarding_ = end == kNone;
      const std::string rest(discarding_ ? "" : bytes.view().substr(end + 1));
      bytes.clear();
      bytes.append(rest);
    }
    const std::size_t last = whole_file ? kNone : bytes.view().substr(searched).rfind(separator_);
    if (last != kNone) lines_end = searched + last + 1;
    searched = bytes.size();
    if (lines_end == kNone && bytes.size() > kMaxLineBytes) {
      bytes.clear();
      block.is_too_long = discarding_ = true;
      if (whole_file) close_source();
      return true;
    }
  }
  carried_ = bytes.view().substr(lines_end);
  bytes.truncate(lines_end);
  return true;
}

bool BlockReader::next(InputBlock& block) {
  block.bytes.clear();
  block.is_too_long = false;
  while (!cut_off_ && (descriptor_ >= 0 || open_source())) {
    if (!fill(block)) continue;
    block.source = source_;
    block.starts_source = std::exchange(at_start_, false);
    std::fill_n(block.bytes.room(MessageJsonReader::kPaddingBytes),
                MessageJsonReader::kPaddingBytes, ' ');
    return true;
  }
  return false;
}

}  // namespace mqstore::cli
