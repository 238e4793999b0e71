#include "libstore/rocks/database.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/rocks/engine.hpp"

namespace mqstore::rocks {
namespace {

class SeamFile final : public HostFile {
 public:
  explicit SeamFile(io::File file) : file_(std::move(file)) {}

  std::size_t read_at(std::int64_t position, std::span<char> out) const override {
    return file_.read_at(position, out);
  }
  void write_at(std::int64_t position, std::string_view bytes) override {
    file_.write_at(position, bytes);
  }
  void sync() const override { file_.sync(); }

 private:
  io::File file_;
};

class SeamHost final : public Host {
 public:
  explicit SeamHost(io::ReadErrors* errors = nullptr) : errors_(errors) {}

  std::unique_ptr<HostFile> open(const std::string& path) const override {
    auto file = io::File::open_if_present(path, errors_);
    return file ? std::make_unique<SeamFile>(std::move(*file)) : nullptr;
  }
  std::unique_ptr<HostFile> create(const std::string& path) const override {
    io::File file = io::File::open_for_writing(path);
    if (file.size() > 0) file.resize(0);
    return std::make_unique<SeamFile>(std::move(file));
  }
  std::vector<std::string> list(const std::string& directory) const override {
    std::vector<std::string> names;
    for (auto& entry : io::list_directory(directory, errors_)) {
      if (!entry.is_directory) names.push_back(std::move(entry.name));
    }
    return names;
  }
  void rename(const std::string& from, const std::string& to) const override {
    io::sync_directory(io::Path(to).parent_path());  // CURRENT must not outlast its manifest.
    io::rename_path(from, to);
  }
  void remove(const std::string& path) const override { io::remove_path(path); }
  void sync_directory(const std::string& directory) const override {
    io::sync_directory(directory);
  }
  void refuse(ErrorKind kind, const std::string& directory,
              const std::string& reason) const override {
    fail(kind, "the RocksDB database in {} {} ({})", printable(directory),
         kind == ErrorKind::in_use        ? "is in use"
         : kind == ErrorKind::unsupported ? "has a later format than this mqstore can read"
                                          : "is damaged",
         printable(reason));
  }

 private:
  io::ReadErrors* errors_;
};

/// Below the shared library's directory. A test program has no such library, and lies in bin/.
io::Path module_path() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&module_path), &self);
  const io::Path file = self.dli_fname == nullptr ? "" : self.dli_fname;
  std::error_code ignored;  // Loading then fails, and names the path.
  const io::Path libraries =
      file.filename().native().starts_with("libmqstore")
          ? io::resolved(file).parent_path()
          : std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path() /
                "lib";
  return libraries / MQSTORE_ROCKSDB_MODULE;
}

const Engine& engine() {
  static const Engine* const kEngine = [] {
    if (mqstore_rocksdb_engine != nullptr) return mqstore_rocksdb_engine();
    void* const module = ::dlopen(module_path().c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* const entry = module == nullptr ? nullptr : ::dlsym(module, "mqstore_rocksdb_engine");
    if (entry == nullptr) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread.
      const std::string reason = printable(::dlerror());
      fail(ErrorKind::unsupported,
           "this store needs mqstore's RocksDB module, which cannot be loaded: {}", reason);
    }
    return reinterpret_cast<decltype(&mqstore_rocksdb_engine)>(entry)();
  }();
  return *kEngine;
}

/// Differs once a writer has added or dropped a table or a log.
std::string list_of_tables(const io::Path& directory, io::ReadErrors* errors) {
  std::string list;
  for (const auto& entry : io::list_directory(directory, errors)) {
    list += fmt::format("{} {}/", entry.name, entry.name.starts_with("MANIFEST") ? entry.size : 0);
  }
  return list;
}

bool is_table_or_log(std::string_view name) {
  const std::string_view after_number =
      name.substr(std::min(name.find_first_not_of("0123456789"), name.size()));
  return after_number != name && (after_number == ".sst" || after_number == ".log");
}

}  // namespace

bool is_database_file(std::string_view name) {
  return is_table_or_log(name) || name == "CURRENT" || name.starts_with("MANIFEST-") ||
         name == "IDENTITY" || name == "LOCK" || name == "LOG" || name.starts_with("LOG.old.") ||
         name.starts_with("OPTIONS-") || name.ends_with(".dbtmp");
}

bool has_had_rows(const io::Path& directory, io::ReadErrors* errors) {
  const auto has_none = [](const io::DirectoryEntry& file) {
    return file.is_directory || file.size == 0 || !is_table_or_log(file.name);
  };
  return !io::for_each_entry(directory, has_none, errors);
}

bool holds_database(const io::Path& directory) {
  io::ReadErrors failed;                           // Whoever reads the database reports them.
  const io::Path current = directory / "CURRENT";  // Beside queue files, a topic may be so called.
  return io::is_visible(directory / ".") &&
         ((io::is_visible(current) && !io::is_visible(current / ".")) ||
          has_had_rows(directory, &failed));
}

std::unique_ptr<Database> open_database(const io::Path& directory, io::ReadErrors* errors,
                                        LogDamage log_damage) {
  // A writer may drop a file between our reading of the manifest and our opening of that file.
  constexpr int kAttempts = 8;
  for (int attempt = 1;; ++attempt) {
    const std::string before = list_of_tables(directory, errors);
    const auto stands = [&] {
      return attempt == kAttempts || list_of_tables(directory, errors) == before;
    };
    try {
      auto database =
          engine().open(std::make_shared<SeamHost>(errors), directory.native(), log_damage);
      if (stands()) return database;
    } catch (const Error&) {
      if (stands()) throw;
    }
  }
}

std::unique_ptr<Database> salvage_database(const io::Path& directory, io::ReadErrors* errors,
                                           std::string_view family) try {
  return engine().salvage(std::make_shared<SeamHost>(errors), directory.native(), family);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::damaged) throw;
  return nullptr;
}

std::unique_ptr<Database> find_later_state(const Database& opened, const io::Path& directory,
                                           io::ReadErrors* errors, std::string_view family) {
  auto later = opened.has_unlisted_table() ? salvage_database(directory, errors, family) : nullptr;
  return later && later->last_change() > opened.last_change() ? std::move(later) : nullptr;
}

std::unique_ptr<Writer> write_database(const io::Path& directory,
                                       const std::vector<std::string>& families, Commits commits) {
  const Engine& loaded = engine();
  if (io::make_directory(directory, io::Links::follow)) io::sync_directory(directory.parent_path());
  return loaded.write(std::make_shared<SeamHost>(), directory.native(), families, commits);
}

}  // namespace mqstore::rocks
