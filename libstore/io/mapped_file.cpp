#include "libstore/io/mapped_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <boost/interprocess/mapped_region.hpp>
#include <vector>

#include "formats/failure.hpp"

namespace mqstore::io {
namespace {

namespace ipc = boost::interprocess;

/// Lets Boost map a descriptor that is already open, where file_mapping would open a second one.
struct OpenFile {
  int descriptor;
  [[nodiscard]] ipc::mapping_handle_t get_mapping_handle() const { return {descriptor, false}; }
};

std::unique_ptr<ipc::mapped_region> map_whole(const File& file) try {
  const std::int64_t size = file.size();
  if (size == 0) return std::make_unique<ipc::mapped_region>();
  return std::make_unique<ipc::mapped_region>(OpenFile{file.descriptor()}, ipc::read_only, 0, size);
} catch (const ipc::interprocess_exception& error) {
  fail(ErrorKind::io, "cannot map {}: {}", file.path().native(), error.what());
}

std::span<char> whole_pages(ipc::mapped_region& region, Extent range) {
  const std::size_t end = std::min<std::size_t>(range.end, region.get_size());
  std::size_t begin = std::min<std::size_t>(range.begin, end);
  begin -= begin % ipc::mapped_region::get_page_size();
  return {static_cast<char*>(region.get_address()) + begin, end - begin};
}

}  // namespace

MappedFile::MappedFile(File file)
    : file_(std::move(file)),
      region_(map_whole(file_)),
      bytes_(static_cast<const char*>(region_->get_address()), region_->get_size()),
      guard_(bytes_) {}

MappedFile::~MappedFile() = default;

void MappedFile::check_size() const {
  const std::size_t size = file_.size();
  if (size < bytes_.size()) {
    fail(ErrorKind::io,
         "{} shrank from {} to {} bytes while it was being read; stop whatever is changing it and "
         "run the command again",
         file_.path().native(), bytes_.size(), size);
  }
}

void MappedFile::prefetch(Extent range) const {
  const auto pages = whole_pages(*region_, range);
  ::madvise(pages.data(), pages.size(), MADV_POPULATE_READ);  // Older kernels refuse; no harm.
}

bool MappedFile::is_resident(Extent range) const {
  const auto pages = whole_pages(*region_, range);
  const std::size_t page_bytes = ipc::mapped_region::get_page_size();
  std::vector<unsigned char> states((pages.size() + page_bytes - 1) / page_bytes);
  return !states.empty() && ::mincore(pages.data(), pages.size(), states.data()) == 0 &&
         std::all_of(states.begin(), states.end(), [](unsigned char s) { return (s & 1) != 0; });
}

}  // namespace mqstore::io
