#include "libstore/repair/store_copy.hpp"

#include "formats/failure.hpp"
#include "libstore/io/attributes.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/sync_set.hpp"
#include "libstore/journal/sparse_bytes.hpp"

namespace mqstore {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestDirectory = 16;

void copy_tree(const Store& store, const Path& from, const Path& to, int depth = 0) {
  if (depth > kDeepestDirectory)
    fail(ErrorKind::io, "the links at {} lead in a circle", from.native());
  if (from == store.own_path("repair") || from == store.own_path("closed")) return;
  if (fs::is_directory(from)) {
    io::make_directory(to, io::Links::follow);
    for (const auto& entry : io::list_directory(from)) {
      if (entry.name == "lost+found" && depth == 0) continue;
      copy_tree(store, from / entry.name, to / entry.name, depth + 1);
    }
  } else if (fs::is_regular_file(from)) {
    const io::File original = io::File::open(from);
    io::File copy = io::File::open_for_writing(to);
    copy_range(&original, copy, {0, original.size()});
    copy.resize(original.size());
  } else {
    return;
  }
  io::Attributes attributes = io::attributes_of(from);
  attributes.mode |= static_cast<std::int64_t>(fs::perms::owner_write);
  io::set_attributes(to, attributes);
}

}  // namespace

void check_output(const Store& store, const Path& output) {
  const auto status = io::status_of(output);
  const auto entries = io::list_directory(output);
  const bool is_bare_mount = entries.size() == 1 && entries.front().name == "lost+found";
  if (status && (!status->is_directory || !(entries.empty() || is_bare_mount))) {
    fail(ErrorKind::bad_input, "{} is in the way; the copy needs an absent or empty directory",
         output.native());
  }
  std::vector<Path> parts = store.log_directories();
  parts.push_back(store.root());
  for (const auto& entry : io::list_directory(store.root()))
    parts.push_back(store.root() / entry.name);
  for (const Path& part : parts) {
    if (!io::relative_within(io::resolved(output), io::resolved(part))) continue;
    fail(ErrorKind::bad_input, "{} lies inside the store; put the copy elsewhere", output.native());
  }
}

void copy_store(const Store& store, const Path& output) {
  io::make_directories(output);
  copy_tree(store, store.root(), output);

  const auto bring_inside = [&](const Path& directory, const std::string& name) {
    if (const auto relative = io::relative_within(directory, store.root()))
      return output / *relative;
    Path inside = output / name;
    for (int n = 2; io::is_present(inside); ++n) inside = output / fmt::format("{}-{}", name, n);
    copy_tree(store, directory, inside, 1);
    return inside;
  };
  Settings settings = store.settings();
  for (auto* directories : {&settings.log_directories, &settings.read_only_log_directories}) {
    for (Path& directory : *directories) directory = bring_inside(directory, "commitlog");
  }
  if (const auto& dledger = store.dledger_directory()) bring_inside(*dledger, dledger->filename());

  const Path conf = output / "mqstore" / "broker.conf";
  if (!store.options().broker_conf.empty() || io::is_present(conf)) {
    io::make_directory(conf.parent_path());
    io::replace_file(conf, print_settings(output, settings), Path(conf) += ".tmp");
  }
  io::SyncSet unsynced;
  unsynced.add_tree(output);
  unsynced.sync();
}

}  // namespace mqstore
