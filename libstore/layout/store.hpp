#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/queue_entry.hpp"
#include "libstore/io/seam.hpp"
#include "libstore/layout/settings.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

using io::Path;
class QueueDatabase;

/// Where things are in one store, and how the user asked to work on it. Constructing it reads
/// the conf and looks at the directories, and changes nothing.
class Store {
 public:
  enum class Access {
    read,
    read_log,  ///< Also takes a bare commit log directory, or one segment file.
    source,    ///< Like read_log, and takes any file, and a store with no log or with commitlog*/.
    write,
    create,  ///< Like write, but also takes an absent or empty directory.
    // These also take a store whose log directory is absent, and must see to that themselves.
    verify,       ///< Like read, with no warnings about the conf.
    plan,         ///< Like read.
    repair,       ///< Like write.
    finish_copy,  ///< Like repair, for a copy that is still marked as unfinished.
  };

  /// Throws not_a_store, saying what the path is instead and where the store seems to be.
  Store(Path root, StoreOptions options, Access access = Access::read);

  [[nodiscard]] const Path& root() const { return root_; }
  [[nodiscard]] const StoreOptions& options() const { return options_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Settings& settings() { return settings_; }
  /// True if root() is only a log or a segment: there are no queues, index or config.
  [[nodiscard]] bool is_bare_log() const { return bare_log_; }
  /// True if Access::create found no store yet.
  [[nodiscard]] bool is_new() const { return new_; }

  /// Those of the plain log, read-only ones included.
  [[nodiscard]] std::vector<Path> log_directories() const;
  /// dledger-ID/, if the store has one.
  [[nodiscard]] const std::optional<Path>& dledger_directory() const { return dledger_; }
  /// The segments of the DLedger log. The store must have one.
  [[nodiscard]] Path dledger_data_directory() const { return dledger_.value() / "data"; }
  /// log_directories(), and then that of the DLedger log, if there is one.
  [[nodiscard]] std::vector<Path> segment_directories() const;
  /// For a segment of the plain log. A broker gives segments to its writable directories in turn.
  [[nodiscard]] Path directory_for_new_segment(LogOffset start, std::int64_t segment_bytes) const;
  [[nodiscard]] Path queue_root(QueueKind kind) const {
    return root_ / (kind == QueueKind::simple ? "consumequeue" : "batchconsumequeue");
  }
  /// Where the queues lie if they are in RocksDB.
  [[nodiscard]] Path queue_database_directory() const {
    return settings_.has_separate_queue_database ? root_ / Settings::kSeparateQueueDatabase
                                                 : queue_root(QueueKind::simple);
  }
  /// The directory that holds the queues of this kind, be they files or rows.
  [[nodiscard]] Path queue_home(QueueKind kind) const {
    return has_rocksdb_queues() ? queue_database_directory() : queue_root(kind);
  }
  [[nodiscard]] Path index_directory() const { return root_ / "index"; }
  [[nodiscard]] Path config_path(std::string_view name) const { return root_ / "config" / name; }
  [[nodiscard]] Path checkpoint_path() const { return root_ / "checkpoint"; }
  [[nodiscard]] Path abort_path() const { return root_ / "abort"; }
  /// A name in STORE/mqstore/, for reading.
  [[nodiscard]] Path own_path(std::string_view name) const { return root_ / "mqstore" / name; }
  /// The same for writing: STORE/mqstore/ is durably created, and refused if it is a link.
  Path prepare_own_path(std::string_view name) const;

  /// While `repair --output` works on a copy, its lock/ is a directory that holds this file. No
  /// broker starts on that, since it cannot open its lock.
  [[nodiscard]] static Path unfinished_copy_mark(const Path& root) {
    return root / "lock" / "unfinished-copy";
  }
  /// The directory whose file `lock` a writer locks.
  [[nodiscard]] Path lock_directory() const { return unfinished_copy_ ? root_ / "lock" : root_; }

  /// To be passed to whatever reads the store's files. Null if such a read is simply to fail.
  [[nodiscard]] io::ReadErrors* read_errors() const { return read_errors_.get(); }
  [[nodiscard]] bool has_read_errors() const;
  /// From now on any read error throws an io Error, in the log too. Writers begin that way.
  void stop_at_read_errors();

  /// Has ConfigFile read this text in place of a lost table, as it would read a .bak.
  void borrow_table(std::string name, std::string text) {
    borrowed_tables_[std::move(name)] = std::move(text);
  }
  /// Null if there is none.
  [[nodiscard]] const std::string* borrowed_table(std::string_view name) const;

  /// Where settings() are kept for later runs.
  [[nodiscard]] Path settings_path() const { return own_path("broker.conf"); }
  void reload_settings() { settings_ = load_settings(root_, options_.broker_conf, read_errors()); }

  /// Whether the store's broker also puts tags in the key index, as 5.4 and later do.
  [[nodiscard]] bool indexes_tags() const;
  /// Whether the queues are in RocksDB alone. Under double write, the files are the queues.
  [[nodiscard]] bool has_rocksdb_queues() const { return settings_.rocksdb_queues; }
  /// Whether they belong in RocksDB, alone or beside the files.
  [[nodiscard]] bool has_queue_database() const {
    return settings_.rocksdb_queues || settings_.writes_queues_twice;
  }
  /// Only for QueueDatabase::of(), which keeps here what it has opened.
  [[nodiscard]] auto& known_queue_database() const { return queue_database_; }
  /// Whether topics, groups and consumer offsets are in RocksDB.
  [[nodiscard]] bool has_rocksdb_config() const {
    return settings_.config_store.kind != ConfigStore::Kind::files;
  }
  /// Throws bad_input if only a guess says where those are.
  void require_known_config() const;
  /// Throws unsupported for a DLedger log.
  void require_plain_log() const;
  /// Throws damaged, naming `repair`.
  [[noreturn]] void refuse_damage(std::string_view what) const;

  /// Whether a broker or another mqstore may be writing the log at this moment.
  [[nodiscard]] bool is_live() const;
  /// To be called by whoever holds the log's lock through this Store: nobody else is writing.
  void note_log_locked(bool locked = true) { log_locked_ = locked; }

  /// The time to write into the store: StoreOptions::fixed_time, or else the clock's.
  [[nodiscard]] std::int64_t now() const;
  /// Whether what is written must depend on nothing but the input.
  [[nodiscard]] bool is_reproducible() const { return options_.fixed_time.has_value(); }

  /// How many threads a job may use.
  [[nodiscard]] unsigned thread_count() const;
  /// A copy that neither warns nor reports progress.
  [[nodiscard]] Store without_reports() const;
  void warn(std::string_view text) const;
  void report_progress(std::int64_t done_bytes, std::int64_t total_bytes) const;

 private:
  void find_dledger();
  void find_logs_by_name();
  void classify(Access access);
  void refuse_to_write(Access access) const;
  void warn_of_conf(Access access) const;
  void refuse_unfinished_copy() const;

  Path root_;
  StoreOptions options_;
  Settings settings_;
  std::optional<Path> dledger_;
  std::shared_ptr<io::ReadErrors> read_errors_;
  std::map<std::string, std::string, std::less<>> borrowed_tables_;
  mutable std::shared_ptr<const QueueDatabase> queue_database_;
  bool unfinished_copy_ = false;
  bool bare_log_ = false, new_ = false, log_locked_ = false;
};

/// For a caller that goes on past read errors, and reports them itself.
[[nodiscard]] inline StoreOptions noting_read_errors(StoreOptions options) {
  options.on_read_error = [](const Path&, std::int64_t) {};
  return options;
}

}  // namespace mqstore
