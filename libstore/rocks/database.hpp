#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/io/seam.hpp"

// RocksDB databases. RocksDB itself is loaded by the first function here that needs it, and reaches
// its files through io/. Whatever fails throws: damaged if the database is, unsupported if a later
// RocksDB wrote it or the engine is not installed, in_use if another writer has it, else io.
namespace mqstore::rocks {

inline constexpr std::string_view kDefaultFamily = "default";

/// Walks one column family in the order of its keys. For one thread; its database must outlive it.
class Cursor {
 public:
  virtual ~Cursor() = default;

  /// Each returns whether it stands on a row. seek() goes to the first key that is not below `key`.
  virtual bool seek(std::string_view key) = 0;
  virtual bool next() = 0;
  /// Valid until the cursor moves.
  [[nodiscard]] virtual std::string_view key() const = 0;
  [[nodiscard]] virtual std::string_view value() const = 0;
};

/// A database as it was when it was opened, its write-ahead log included. It never creates, locks
/// or changes a file. Safe from several threads. A family that is absent reads as an empty one.
class Database {
 public:
  virtual ~Database() = default;

  [[nodiscard]] virtual std::vector<std::string> families() const = 0;
  [[nodiscard]] virtual std::optional<std::string> get(std::string_view family,
                                                       std::string_view key) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Cursor> cursor(std::string_view family) const = 0;
  /// Reads every table, and throws if a checksum fails.
  virtual void check() const = 0;
  /// Goes up with every change.
  [[nodiscard]] virtual std::uint64_t last_change() const = 0;
  /// Whether its directory has a table that its manifest does not name.
  [[nodiscard]] virtual bool has_unlisted_table() const = 0;

  [[nodiscard]] bool has_family(std::string_view name) const {
    const std::vector<std::string> all = families();
    return std::find(all.begin(), all.end(), name) != all.end();
  }
  /// Calls `visit(key, value)` for each row whose key starts with `prefix`, in order.
  template <typename Visit>
  void for_each(std::string_view family, std::string_view prefix, Visit visit) const {
    const auto rows = cursor(family);
    for (bool more = rows->seek(prefix); more && rows->key().starts_with(prefix);
         more = rows->next()) {
      visit(rows->key(), rows->value());
    }
  }
};

/// Changes a database, in any order of keys and in bounded memory. For one thread. After a crash,
/// or if it is destroyed early, the database is as it was at some commit() since the last sync().
class Writer {
 public:
  virtual ~Writer() = default;

  virtual void put(std::string_view family, std::string_view key, std::string_view value) = 0;
  virtual void remove(std::string_view family, std::string_view key) = 0;
  /// The changes since the last commit, which are held in memory, take effect together.
  virtual void commit() = 0;
  /// Commits, and makes everything durable.
  virtual void sync() = 0;
  /// Syncs and closes. Nothing may be called afterwards.
  virtual void finish() = 0;
};

enum class Commits {
  in_memory,
  logged,  ///< In the write-ahead log, where readers see them at once.
};

/// What a reader makes of damage in the write-ahead log. An end that is cut short is none.
enum class LogDamage { ends_log, skipped, refused };

/// Whether the directory has a database, be it whole or not. A crash while one is being created
/// leaves none. Neither of these two loads RocksDB.
[[nodiscard]] bool holds_database(const io::Path& directory);
/// A broker makes some databases that it leaves empty.
[[nodiscard]] bool has_had_rows(const io::Path& directory, io::ReadErrors* errors);
/// Whether RocksDB gives such a name to a file of its own.
[[nodiscard]] bool is_database_file(std::string_view name);

/// Also works beside a process that writes the database. With `errors`, which must outlive it, what
/// the disk fails to read is noted there, and counts as damage.
[[nodiscard]] std::unique_ptr<Database> open_database(const io::Path& directory,
                                                      io::ReadErrors* errors = nullptr,
                                                      LogDamage log_damage = LogDamage::ends_log);

/// What the files of a damaged database still hold, put together in memory. With `family`, it has
/// only that one. Rows may be missing or outdated. Null if nothing is left, or if it is too large.
[[nodiscard]] std::unique_ptr<Database> salvage_database(const io::Path& directory,
                                                         io::ReadErrors* errors,
                                                         std::string_view family = {});

/// The same, but only if those files hold later changes than `opened` shows. RocksDB takes a
/// manifest that is cut short for an earlier state, and a writer would delete the later tables.
[[nodiscard]] std::unique_ptr<Database> find_later_state(const Database& opened,
                                                         const io::Path& directory,
                                                         io::ReadErrors* errors,
                                                         std::string_view family = {});

/// Opens the database in `directory` with these families and any others that it has. What is absent
/// is created, the directory too; its parent must exist.
[[nodiscard]] std::unique_ptr<Writer> write_database(const io::Path& directory,
                                                     const std::vector<std::string>& families,
                                                     Commits commits = Commits::in_memory);

}  // namespace mqstore::rocks
