#pragma once

#include <span>

#include "libstore/rocks/database.hpp"
#include "mqstore/error.hpp"

// What passes between the library and the module that holds RocksDB. Neither links the other.
namespace mqstore::rocks {

class HostFile {
 public:
  virtual ~HostFile() = default;

  virtual std::size_t read_at(std::int64_t position, std::span<char> out) const = 0;
  virtual void write_at(std::int64_t position, std::string_view bytes) = 0;
  virtual void sync() const = 0;
};

/// The library's io/, as the module sees it. Failures throw.
class Host {
 public:
  virtual ~Host() = default;

  /// Null if there is no such file.
  [[nodiscard]] virtual std::unique_ptr<HostFile> open(const std::string& path) const = 0;
  /// The file is empty afterwards.
  [[nodiscard]] virtual std::unique_ptr<HostFile> create(const std::string& path) const = 0;
  [[nodiscard]] virtual std::vector<std::string> list(const std::string& directory) const = 0;
  virtual void rename(const std::string& from, const std::string& to) const = 0;
  virtual void remove(const std::string& path) const = 0;
  virtual void sync_directory(const std::string& directory) const = 0;
  /// Throws. `reason` is in RocksDB's words.
  virtual void refuse(ErrorKind kind, const std::string& directory,
                      const std::string& reason) const = 0;
};

using SharedHost = std::shared_ptr<const Host>;

struct Engine {
  std::unique_ptr<Database> (*open)(const SharedHost& host, const std::string& directory,
                                    LogDamage log_damage);
  std::unique_ptr<Database> (*salvage)(const SharedHost& host, const std::string& directory,
                                       std::string_view family);
  std::unique_ptr<Writer> (*write)(const SharedHost& host, const std::string& directory,
                                   const std::vector<std::string>& families, Commits commits);
};

}  // namespace mqstore::rocks

/// The module's one export, to be called once. It is null wherever the module is not linked in.
extern "C" [[gnu::weak, gnu::visibility("default")]] const mqstore::rocks::Engine*
mqstore_rocksdb_engine();
