#include "libstore/journal/incoming.hpp"

#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/journal/store_parts.hpp"

namespace mqstore {

Path nearest_present(const Path& path) {
  Path present = io::normal(path);
  while (!io::is_present(present)) present = present.parent_path();
  return present;
}

Path incoming_path(const Store& store, const Path& segment) {
  const auto disk_of = [](const Path& path) {
    return io::status_of(nearest_present(path)).value_or(io::FileStatus{}).device;
  };
  const Path directory = segment.parent_path(), name = segment.filename();
  return disk_of(directory) == disk_of(store.root())
             ? path_below(store.root(), ("mqstore/repair/incoming" / name).native())
             : path_below(directory, (kIncomingInLog / name).native());
}

bool discard_incoming(const Store& store) {
  const bool was_there = io::is_present(incoming_directory(store));
  std::vector<Path> places = store.segment_directories();
  for (Path& place : places) place /= kIncomingInLog;
  places.push_back(path_below(store.root(), "mqstore/repair/incoming"));
  for (const Path& place : places) {
    io::remove_path(place);
    if (io::is_present(place.parent_path())) io::sync_directory(place.parent_path());
  }
  return was_there;
}

}  // namespace mqstore
