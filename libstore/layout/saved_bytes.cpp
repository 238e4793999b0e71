#include "libstore/layout/saved_bytes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "libstore/io/directory.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {

Path save_bytes(const Store& store, const io::File& from, io::Extent range,
                std::string_view label) {
  const Path directory = store.prepare_own_path("saved");
  io::make_directory(directory);
  Path path;
  for (Timestamp time = runtime::now(); path.empty() || io::is_present(path); ++time) {
    path = directory / fmt::format("v1-{}-{}", label, time);
  }

  io::File copy = io::File::open_for_writing(path);
  std::string block;
  for (std::int64_t at = range.begin; at < range.end; at += kMiB) {
    block.resize(std::min(kMiB, range.end - at));
    from.read_at(at, block);
    if (!all_zero(block)) copy.write_at(at - range.begin, block);
  }
  copy.resize(range.end - range.begin);
  copy.sync();
  // A killed run may have made these folders and never synced them.
  for (const Path& folder : {directory, directory.parent_path(), store.root()})
    io::sync_directory(folder);
  return path;
}

}  // namespace mqstore
