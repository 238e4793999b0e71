#include "libstore/io/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>
#include <mutex>
#include <thread>

#include "formats/failure.hpp"
#include "formats/invariant.hpp"
#include "libstore/io/read_errors.hpp"

namespace mqstore::io {
namespace {

namespace ipc = boost::interprocess;

// What the SIGBUS handler uses. The table is fixed, since a handler can neither lock nor allocate.
std::array<std::atomic<MappedFile*>, 4096> mapped_files;
std::atomic<int> running_handlers;
struct sigaction previous_action;
std::int64_t page_bytes;

/// Lets Boost map a descriptor that is already open, where file_mapping would open a second one.
struct OpenFile {
  int descriptor;
  [[nodiscard]] ipc::mapping_handle_t get_mapping_handle() const { return {descriptor, false}; }
};

std::unique_ptr<ipc::mapped_region> map_whole(const File& file, std::int64_t size) try {
  if (size == 0) return std::make_unique<ipc::mapped_region>();
  return std::make_unique<ipc::mapped_region>(OpenFile{file.descriptor()}, ipc::read_only, 0, size);
} catch (const ipc::interprocess_exception& error) {
  fail(ErrorKind::io, "cannot map {}: {}", file.path().native(), error.what());
}

std::span<char> whole_pages(ipc::mapped_region& region, Extent range) {
  const std::size_t end = std::min<std::size_t>(range.end, region.get_size());
  std::size_t begin = std::min<std::size_t>(range.begin, end);
  begin -= begin % page_bytes;
  return {static_cast<char*>(region.get_address()) + begin, end - begin};
}

/// Does what would have happened without our handler, which stays installed.
void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = previous_action;
  if (action.sa_handler == SIG_IGN && info->si_code <= 0) return;  // A fault cannot be ignored.
  if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) {
    ::signal(signal, SIG_DFL);
    ::raise(signal);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) previous_action.sa_handler = SIG_DFL;
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, info, context)
                                      : action.sa_handler(signal);
}

}  // namespace

void MappedFile::on_bus_error(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  ++running_handlers;
  const bool is_ours =
      info->si_code > 0 &&
      std::any_of(mapped_files.begin(), mapped_files.end(), [info](MappedFile* file) {
        return file != nullptr && file->replace_page(static_cast<const char*>(info->si_addr));
      });
  --running_handlers;
  errno = saved_errno;
  if (!is_ours) pass_on(signal, info, context);
}

/// The page is marked first, so that a thread that sees the zeros also sees the mark.
bool MappedFile::replace_page(const char* address) {
  if (address < bytes_.data() || address >= bytes_.data() + bytes_.size()) return false;
  const std::int64_t page = (address - bytes_.data()) / page_bytes;
  faulted_pages_[page / 64] |= std::uint64_t{1} << page % 64;
  has_faulted_ = true;
  return ::mmap(const_cast<char*>(&bytes_[page * page_bytes]), page_bytes, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

MappedFile::MappedFile(File file, std::optional<std::int64_t> shown_bytes)
    : file_(std::move(file)),
      file_bytes_(file_.size()),
      region_(map_whole(file_, shown_bytes.value_or(file_bytes_))) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    page_bytes = static_cast<std::int64_t>(ipc::mapped_region::get_page_size());
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    ::sigaction(SIGBUS, &action, &previous_action);
  });
  bytes_ = {static_cast<const char*>(region_->get_address()), region_->get_size()};
  const std::int64_t size = std::ssize(bytes_), pages = size / page_bytes + 1;
  faulted_pages_ = decltype(faulted_pages_)(pages / 64 + 1);

  // A page that the seam fails is mapped from beyond the end of the file: it raises a real SIGBUS.
  const bool has_failing_pages = announce_read(file_.path(), {0, size}) != 0;
  for (std::int64_t at = 0; has_failing_pages && at < size; at += page_bytes) {
    if (announce_read(file_.path(), {at, at + page_bytes}) == 0) continue;
    std::ignore = ::mmap(const_cast<char*>(&bytes_[at]), page_bytes, PROT_READ,
                         MAP_SHARED | MAP_FIXED, file_.descriptor(), pages * page_bytes);
  }

  for (std::atomic<MappedFile*>& slot : mapped_files) {
    slot_ = &slot;
    if (MappedFile* none = nullptr; slot.compare_exchange_strong(none, this)) return;
  }
  fail(ErrorKind::io, "more than {} files are mapped at once; close some readers",
       mapped_files.size());
}

MappedFile::MappedFile(File file, std::int64_t size, std::span<const Layer> layers)
    : MappedFile(std::move(file), size) {
  // The rest of the file's last page reads as zeros already.
  const std::int64_t mapped_end = (file_bytes_ + page_bytes - 1) / page_bytes * page_bytes;
  if (mapped_end < size) lay_over({{mapped_end, size}});
  for (const Layer& layer : layers) lay_over(layer);
}

// Whole pages are mapped from the layer's file, and only the others take memory.
void MappedFile::lay_over(const Layer& layer) {
  const auto [begin, end] = layer.extent;
  assert_that(begin >= 0 && end <= std::ssize(bytes_), "a layer lies within its file");
  const auto file = layer.file.empty() ? std::nullopt : std::optional(File::open(layer.file));
  const std::int64_t shift = layer.position - begin;
  const auto map = [&](std::int64_t from, std::int64_t until, int protection, const File* source) {
    void* pages =
        ::mmap(const_cast<char*>(&bytes_[from]), until - from, protection,
               MAP_PRIVATE | MAP_FIXED | (source != nullptr ? 0 : MAP_ANONYMOUS),
               source != nullptr ? source->descriptor() : -1, source != nullptr ? from + shift : 0);
    if (pages == MAP_FAILED) fail_with_errno("map", file_.path());
    return static_cast<char*>(pages);
  };
  const auto copy = [&](std::int64_t from, std::int64_t until) {
    if (from >= until) return;
    const std::int64_t first = from - from % page_bytes;
    std::string pages(
        bytes_.substr(first, (until - first + page_bytes - 1) / page_bytes * page_bytes));
    const auto part = std::span(pages).subspan(from - first, until - from);
    std::fill(part.begin(), part.end(), 0);
    if (file) file->read_at(from + shift, part);
    pages.copy(map(first, until, PROT_READ | PROT_WRITE, nullptr), pages.size());
  };
  const std::int64_t whole_begin = (begin + page_bytes - 1) / page_bytes * page_bytes;
  const std::int64_t whole_end = end == std::ssize(bytes_) && !file ? end : end - end % page_bytes;
  if (whole_begin < whole_end && (!file || shift % page_bytes == 0)) {
    copy(begin, whole_begin);
    map(whole_begin, whole_end, PROT_READ, file ? &*file : nullptr);
    copy(whole_end, end);
  } else {
    copy(begin, end);
  }
  if (file) layers_end_ = std::max(layers_end_, end);
}

MappedFile::~MappedFile() {
  *slot_ = nullptr;
  while (running_handlers > 0) std::this_thread::yield();  // One may still be looking at this.
}

std::int64_t MappedFile::end_of_unreadable(Extent range) const {
  range.end = std::min<std::int64_t>(range.end, std::ssize(bytes_));
  if (!has_faulted() || range.begin >= range.end) return 0;
  std::int64_t last = 0;
  for (auto page = range.begin / page_bytes; page * page_bytes < range.end; ++page) {
    if ((faulted_pages_[page / 64] >> page % 64 & 1) == 0) continue;
    check_size();
    // A full tmpfs has no room to show a hole, and there the zeros are right.
    const std::int64_t end = std::min<std::int64_t>((page + 1) * page_bytes, std::ssize(bytes_));
    const auto data = file_.next_data(page * page_bytes);
    if ((!data || data->begin >= end) && page * page_bytes >= layers_end_) continue;
    if (ReadErrors* errors = file_.read_errors())
      errors->note(file_.path(), {page * page_bytes, end});
    last = std::min(end, range.end);
  }
  return last;
}

// On tmpfs a page that is touched stops being a hole, so a reader that followed only the holes
// would never end. Finding the end of the content reads all zeros after it, so it is remembered.
std::optional<Extent> MappedFile::next_content(std::int64_t position) const {
  if (position < layers_end_) return Extent{position, layers_end_};
  std::int64_t end = known_content_end_;
  if (position >= end) known_content_end_ = end = file_.end_of_content(Unreadable::is_content);
  const auto data = file_.next_data(position);
  if (!data || data->begin >= end) return std::nullopt;
  return Extent{data->begin, std::min(data->end, end)};
}

void MappedFile::confirm(Extent used) const {
  check_size();
  const std::int64_t end = end_of_unreadable(used);
  if (end == 0) return;
  errno = EIO;
  note_or_fail(nullptr, "read", file_.path(), {(end - 1) / page_bytes * page_bytes, end});
}

void MappedFile::check_size() const {
  const std::int64_t size = file_.size();
  if (size < file_bytes_) {
    fail(ErrorKind::io,
         "{} shrank from {} to {} bytes while it was being read; stop whatever is changing it and "
         "run the command again",
         file_.path().native(), file_bytes_, size);
  }
}

void MappedFile::prefetch(Extent range) const {
  const auto pages = whole_pages(*region_, range);
  // Kernels before 5.14 refuse the call, which does no harm.
  if (::madvise(pages.data(), pages.size(), MADV_POPULATE_READ) == 0 || errno == EINVAL) return;
  // One bad sector fails a whole block, so the blocks here are read again as single pages.
  ::madvise(region_->get_address(), region_->get_size(), MADV_NOHUGEPAGE);
  const std::int64_t begin = range.begin - range.begin % kLargeBlockBytes;
  ::posix_fadvise(file_.descriptor(), begin, range.end + 3 * kLargeBlockBytes - begin,
                  POSIX_FADV_DONTNEED);
}

void MappedFile::read_in_large_blocks() const {
  // Without MADV_POPULATE_READ, prefetch() would not learn of a block that has failed.
  if (!has_faulted() && ::madvise(region_->get_address(), 0, MADV_POPULATE_READ) == 0) {
    ::madvise(region_->get_address(), region_->get_size(), MADV_HUGEPAGE);
  }
}

std::vector<Extent> MappedFile::uncached(Extent range) const {
  const auto pages = whole_pages(*region_, range);
  std::vector<unsigned char> states((pages.size() + page_bytes - 1) / page_bytes);
  if (::mincore(pages.data(), pages.size(), states.data()) != 0) return {};
  std::vector<Extent> extents;
  std::int64_t at = pages.data() - bytes_.data();
  for (const unsigned char state : states) {
    if ((state & 1) == 0) add_extent(extents, {at, at + page_bytes});
    at += page_bytes;
  }
  return extents;
}

bool MappedFile::is_resident(Extent range) const {
  return range.begin < std::min<std::int64_t>(range.end, std::ssize(bytes_)) &&
         uncached(range).empty();
}

void MappedFile::evict(Extent range) const {
  const auto pages = whole_pages(*region_, range);
  ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
  ::posix_fadvise(file_.descriptor(), range.begin, range.end - range.begin, POSIX_FADV_DONTNEED);
}

}  // namespace mqstore::io
