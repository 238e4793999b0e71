// The only file that sees RocksDB. It is a module of its own, so that only a store that needs
// RocksDB pays for loading it.
#include "libstore/rocks/engine.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/file_system.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <set>

namespace mqstore::rocks {
namespace {

using rocksdb::FileOptions;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Debug = rocksdb::IODebugContext;

constexpr std::size_t kCacheBytes = 32 << 20, kMemtableBytes = 16 << 20, kBlockBytes = 16 << 10,
                      kMostSalvagedBytes = 128 << 20;

/// No exception may pass through RocksDB, so the host's is kept until RocksDB has returned.
class HostFailure {
 public:
  template <typename Step>
  IOStatus guard(Step step) {
    try {
      step();
      return IOStatus::OK();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
      return IOStatus::IOError("the file system failed");
    }
  }
  void rethrow() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
};

class ReadFile final : public rocksdb::FSRandomAccessFile, public rocksdb::FSSequentialFile {
 public:
  ReadFile(std::unique_ptr<HostFile> file, HostFailure& failure)
      : file_(std::move(file)), failure_(failure) {}

  IOStatus Read(std::uint64_t offset, std::size_t size, const IOOptions&, Slice* result,
                char* scratch, Debug*) const override {
    *result = {};
    return failure_.guard([&] {
      *result = {scratch, file_->read_at(static_cast<std::int64_t>(offset), {scratch, size})};
    });
  }
  IOStatus Read(std::size_t size, const IOOptions& options, Slice* result, char* scratch,
                Debug* debug) override {
    IOStatus status = Read(position_, size, options, result, scratch, debug);
    position_ += result->size();
    return status;
  }
  IOStatus Skip(std::uint64_t size) override {
    position_ += size;
    return IOStatus::OK();
  }

 private:
  std::unique_ptr<HostFile> file_;
  HostFailure& failure_;
  std::uint64_t position_ = 0;
};

class WrittenFile final : public rocksdb::FSWritableFile {
 public:
  WrittenFile(std::unique_ptr<HostFile> file, HostFailure& failure)
      : file_(std::move(file)), failure_(failure) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, Debug*) override {
    return failure_.guard([&] {
      file_->write_at(static_cast<std::int64_t>(size_), data.ToStringView());
      size_ += data.size();
    });
  }
  IOStatus Sync(const IOOptions&, Debug*) override {
    return failure_.guard([&] { file_->sync(); });
  }
  IOStatus Flush(const IOOptions&, Debug*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, Debug*) override { return IOStatus::OK(); }
  std::uint64_t GetFileSize(const IOOptions&, Debug*) override { return size_; }

 private:
  std::unique_ptr<HostFile> file_;
  HostFailure& failure_;
  std::uint64_t size_ = 0;
};

class SyncedDirectory final : public rocksdb::FSDirectory {
 public:
  SyncedDirectory(const Host& host, std::string path, HostFailure& failure)
      : host_(host), path_(std::move(path)), failure_(failure) {}

  IOStatus Fsync(const IOOptions&, Debug*) override {
    return failure_.guard([&] { host_.sync_directory(path_); });
  }
  IOStatus Close(const IOOptions&, Debug*) override { return IOStatus::OK(); }

 private:
  const Host& host_;
  std::string path_;
  HostFailure& failure_;
};

/// Sends RocksDB's reads and changes to the host. For a reader, every change fails.
class HostFiles final : public rocksdb::FileSystemWrapper {
 public:
  HostFiles(const Host& host, bool writes)
      : FileSystemWrapper(FileSystem::Default()), host_(host), writes_(writes) {}

  [[nodiscard]] const char* Name() const override { return "mqstore"; }
  void rethrow_failure() { failure_.rethrow(); }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* out, Debug*) override {
    return open(path, *out);
  }
  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* out, Debug*) override {
    return open(path, *out);
  }
  IOStatus GetChildren(const std::string& directory, const IOOptions&,
                       std::vector<std::string>* names, Debug*) override {
    return failure_.guard([&] { *names = host_.list(directory); });
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* out, Debug*) override {
    return change([&] { *out = std::make_unique<SyncedDirectory>(host_, path, failure_); });
  }
  IOStatus NewWritableFile(const std::string& path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* out, Debug*) override {
    // Nobody loads the options, and they would name this machine's paths.
    if (path.find("/OPTIONS-", path.rfind('/')) != std::string::npos)
      return IOStatus::NotSupported();
    return change([&] { *out = std::make_unique<WrittenFile>(host_.create(path), failure_); });
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions&,
                      Debug*) override {
    return change([&] { host_.rename(from, to); });
  }
  IOStatus DeleteFile(const std::string& path, const IOOptions&, Debug*) override {
    return change([&] { host_.remove(path); });
  }
  /// The host has made the database's directory, and there is no other.
  IOStatus CreateDirIfMissing(const std::string&, const IOOptions&, Debug*) override {
    return IOStatus::OK();
  }
  IOStatus LockFile(const std::string& path, const IOOptions& options, rocksdb::FileLock** lock,
                    Debug* debug) override {
    const bool is_absent = !FileExists(path, options, debug).ok();
    const IOStatus made = change([&] {
      if (is_absent) host_.create(path).reset();
    });
    return made.ok() ? target()->LockFile(path, options, lock, debug) : made;
  }
  /// RocksDB would only trim the space that it has reserved for a log.
  IOStatus ReopenWritableFile(const std::string&, const FileOptions&,
                              std::unique_ptr<rocksdb::FSWritableFile>*, Debug*) override {
    return IOStatus::NotSupported();
  }

 private:
  template <typename Kind>
  IOStatus open(const std::string& path, std::unique_ptr<Kind>& out) {
    std::unique_ptr<HostFile> file;
    if (IOStatus status = failure_.guard([&] { file = host_.open(path); }); !status.ok()) {
      return status;
    }
    if (!file) return IOStatus::PathNotFound(path);
    out = std::make_unique<ReadFile>(std::move(file), failure_);
    return IOStatus::OK();
  }
  template <typename Step>
  IOStatus change(Step step) {
    return writes_ ? failure_.guard(step) : IOStatus::NotSupported("opened for reading");
  }

  const Host& host_;
  bool writes_;
  HostFailure failure_;
};

/// Without a logger of ours, RocksDB would write a LOG file.
class NullLogger final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char*, va_list) override {}
};

/// An open database. The OPTIONS file is never loaded: the broker's has options that we lack.
class Connection {
 public:
  Connection(const SharedHost& host, std::string directory, bool writes)
      : host_(host),
        directory_(std::move(directory)),
        files_(std::make_shared<HostFiles>(*host, writes)),
        environment_(rocksdb::NewCompositeEnv(files_)),
        file_names_(host->list(directory_)) {}

  void open_for_reading(LogDamage log_damage) { require(try_open_for_reading(log_damage)); }

  void open_for_writing(const std::vector<std::string>& wanted) {
    const bool is_new = std::none_of(file_names_.begin(), file_names_.end(), [](const auto& name) {
      return name == "CURRENT" || name.ends_with(".sst");
    });
    const rocksdb::Options options = make_options(is_new);
    std::vector<std::string> names{std::string(kDefaultFamily)};
    if (!is_new) require(rocksdb::DB::ListColumnFamilies(options, directory_, &names));
    for (const std::string& name : wanted) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
    require(try_open(options, names, true));
  }

  /// RocksDB's own repair finds the rows without a manifest, but cannot tell the families of those
  /// that are only in the write-ahead log. So the newest manifest is tried first.
  void salvage(std::string_view family) {
    copy_to_memory(family);
    const auto newest =
        std::find_if(file_names_.rbegin(), file_names_.rend(),
                     [](const auto& name) { return name.starts_with("MANIFEST-"); });
    if (family.empty() && newest != file_names_.rend()) {
      require(
          rocksdb::WriteStringToFile(environment_.get(), *newest + '\n', directory_ + "/CURRENT"));
      if (try_open_for_reading(LogDamage::skipped).ok() && !has_unlisted_table()) return;
      families_.clear();
      database_.reset();
    }
    require(rocksdb::RepairDB(directory_, make_options(false)));
    open_for_reading(LogDamage::skipped);
  }

  [[nodiscard]] bool has_unlisted_table() const {
    std::vector<rocksdb::LiveFileMetaData> tables;
    database_->GetLiveFilesMetaData(&tables);
    std::set<std::string> listed;
    for (const auto& table : tables) listed.insert(table.relative_filename);
    return std::any_of(file_names_.begin(), file_names_.end(), [&](const std::string& name) {
      return name.ends_with(".sst") && !listed.contains(name);
    });
  }

  [[nodiscard]] rocksdb::DB& database() const { return *database_; }
  [[nodiscard]] const auto& families() const { return families_; }
  /// Null if there is none.
  [[nodiscard]] rocksdb::ColumnFamilyHandle* family(std::string_view name) const {
    const auto found = families_.find(name);
    return found == families_.end() ? nullptr : found->second.get();
  }

  void require(const rocksdb::Status& status) const {
    if (status.ok()) return;
    files_->rethrow_failure();
    std::string reason = status.ToString();
    // It looks for a missing table under an old ending too, and names that.
    if (const std::size_t ending = reason.find(".ldb"); ending != std::string::npos) {
      const std::size_t name = reason.rfind('/', ending) + 1;
      reason = reason.substr(name, ending - name) + ".sst is missing";
    }
    const auto says = [&](std::string_view words) {
      return reason.find(words) != std::string::npos;
    };
    const bool is_later = status.IsNotSupported() || says("unsupported format_version");
    host_->refuse(says("While lock file") || says("lock hold by") ? ErrorKind::in_use
                  : is_later                                      ? ErrorKind::unsupported
                                                                  : ErrorKind::damaged,
                  directory_, reason);
  }

  void close() {
    families_.clear();
    require(database_->Close());
  }

 private:
  rocksdb::Status try_open_for_reading(LogDamage log_damage) {
    using Recovery = rocksdb::WALRecoveryMode;
    rocksdb::Options options = make_options(false);
    if (log_damage != LogDamage::ends_log) {
      options.wal_recovery_mode = log_damage == LogDamage::skipped
                                      ? Recovery::kSkipAnyCorruptedRecords
                                      : Recovery::kTolerateCorruptedTailRecords;
    }
    std::vector<std::string> names;
    const rocksdb::Status listed = rocksdb::DB::ListColumnFamilies(options, directory_, &names);
    return listed.ok() ? try_open(options, names, false) : listed;
  }

  rocksdb::Status try_open(const rocksdb::Options& options, const std::vector<std::string>& names,
                           bool writes) {
    std::vector<rocksdb::ColumnFamilyDescriptor> described;
    described.reserve(names.size());
    for (const std::string& name : names) described.emplace_back(name, options);
    rocksdb::DB* opened = nullptr;
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    rocksdb::Status status =
        writes ? rocksdb::DB::Open(options, directory_, described, &handles, &opened)
               : rocksdb::DB::OpenForReadOnly(options, directory_, described, &handles, &opened);
    database_.reset(opened);
    for (auto* handle : handles) families_[handle->GetName()].reset(handle);
    return status;
  }

  /// From now on nothing reaches the host.
  void copy_to_memory(std::string_view family) {
    const auto is_wanted = [&](const std::string& name) {
      if (!name.ends_with(".sst")) return name.ends_with(".log") || name.starts_with("MANIFEST-");
      rocksdb::SstFileReader table(make_options(false));
      return family.empty() || (table.Open(directory_ + '/' + name).ok() &&
                                table.GetTableProperties()->column_family_name == family);
    };
    std::unique_ptr<rocksdb::Env> memory(rocksdb::NewMemEnv(rocksdb::Env::Default()));
    require(memory->CreateDirIfMissing(directory_));
    std::uint64_t total = 0;
    for (const std::string& name : file_names_) {
      const std::string path = directory_ + '/' + name;
      std::uint64_t size = 0;
      if (!is_wanted(name) || !environment_->GetFileSize(path, &size).ok()) continue;
      if ((total += size) > kMostSalvagedBytes) require(rocksdb::Status::MemoryLimit());
      std::string bytes;
      require(rocksdb::ReadFileToString(environment_.get(), path, &bytes));
      require(rocksdb::WriteStringToFile(memory.get(), bytes, path));
    }
    environment_ = std::move(memory);
  }

  [[nodiscard]] rocksdb::Options make_options(bool is_new) const {
    rocksdb::Options options;
    options.env = environment_.get();
    options.info_log = std::make_shared<NullLogger>();
    options.db_host_id.clear();
    options.fail_if_options_file_error = false;
    options.create_if_missing = is_new;
    options.create_missing_column_families = true;
    options.max_file_opening_threads = 1;
    options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
    options.max_bgerror_resume_count = 0;
    // Without the write-ahead log, only this keeps a commit whole across families.
    options.atomic_flush = true;
    options.avoid_flush_during_shutdown = true;
    options.write_buffer_size = kMemtableBytes;
    options.compression = rocksdb::kLZ4Compression;
    // Merges tables of like size, so that a few new rows do not have all the old ones rewritten.
    options.compaction_style = rocksdb::kCompactionStyleUniversal;
    options.compaction_options_universal.max_size_amplification_percent = 100'000;
    options.level0_file_num_compaction_trigger = 8;
    options.ttl = options.periodic_compaction_seconds = 0;

    rocksdb::BlockBasedTableOptions tables;
    tables.format_version = 5;
    tables.checksum = rocksdb::kCRC32c;
    tables.block_size = kBlockBytes;
    tables.block_cache = rocksdb::NewLRUCache(kCacheBytes, 0);
    tables.cache_index_and_filter_blocks = true;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
    return options;
  }

  SharedHost host_;
  std::string directory_;
  std::shared_ptr<HostFiles> files_;
  std::unique_ptr<rocksdb::Env> environment_;
  std::vector<std::string> file_names_;
  std::unique_ptr<rocksdb::DB> database_;
  std::map<std::string, std::unique_ptr<rocksdb::ColumnFamilyHandle>, std::less<>> families_;
};

class RowCursor final : public Cursor {
 public:
  RowCursor(const Connection& connection, rocksdb::ColumnFamilyHandle* family)
      : connection_(connection),
        rows_(family == nullptr ? rocksdb::NewEmptyIterator()
                                : connection.database().NewIterator({}, family)) {}

  bool seek(std::string_view key) override {
    rows_->Seek(key);
    return stands_on_row();
  }
  bool next() override {
    rows_->Next();
    return stands_on_row();
  }
  [[nodiscard]] std::string_view key() const override { return rows_->key().ToStringView(); }
  [[nodiscard]] std::string_view value() const override { return rows_->value().ToStringView(); }

 private:
  [[nodiscard]] bool stands_on_row() const {
    if (rows_->Valid()) return true;
    connection_.require(rows_->status());
    return false;
  }

  const Connection& connection_;
  std::unique_ptr<rocksdb::Iterator> rows_;
};

class ReadDatabase final : public Database {
 public:
  ReadDatabase(const SharedHost& host, const std::string& directory, LogDamage log_damage)
      : connection_(host, directory, false) {
    connection_.open_for_reading(log_damage);
  }
  ReadDatabase(const SharedHost& host, const std::string& directory, std::string_view salvaged)
      : connection_(host, directory, false) {
    connection_.salvage(salvaged);
  }

  [[nodiscard]] std::vector<std::string> families() const override {
    std::vector<std::string> names;
    for (const auto& [name, handle] : connection_.families()) names.push_back(name);
    return names;
  }
  [[nodiscard]] std::optional<std::string> get(std::string_view family,
                                               std::string_view key) const override {
    auto* const handle = connection_.family(family);
    if (handle == nullptr) return std::nullopt;
    std::string value;
    const rocksdb::Status status = connection_.database().Get({}, handle, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    connection_.require(status);
    return value;
  }
  [[nodiscard]] std::unique_ptr<Cursor> cursor(std::string_view family) const override {
    return std::make_unique<RowCursor>(connection_, connection_.family(family));
  }
  void check() const override { connection_.require(connection_.database().VerifyChecksum()); }
  [[nodiscard]] std::uint64_t last_change() const override {
    return connection_.database().GetLatestSequenceNumber();
  }
  [[nodiscard]] bool has_unlisted_table() const override {
    return connection_.has_unlisted_table();
  }

 private:
  Connection connection_;
};

class BatchWriter final : public Writer {
 public:
  BatchWriter(const SharedHost& host, const std::string& directory,
              const std::vector<std::string>& families, Commits commits)
      : connection_(host, directory, true), commits_(commits) {
    connection_.open_for_writing(families);
  }

  void put(std::string_view family, std::string_view key, std::string_view value) override {
    connection_.require(batch_.Put(handle_of(family), key, value));
  }
  void remove(std::string_view family, std::string_view key) override {
    connection_.require(batch_.Delete(handle_of(family), key));
  }
  void commit() override {
    if (batch_.Count() == 0) return;
    rocksdb::WriteOptions options;
    options.disableWAL = commits_ == Commits::in_memory;
    connection_.require(connection_.database().Write(options, &batch_));
    batch_.Clear();
  }
  void sync() override {
    commit();
    std::vector<rocksdb::ColumnFamilyHandle*> all;
    for (const auto& [name, handle] : connection_.families()) all.push_back(handle.get());
    connection_.require(connection_.database().Flush({}, all));
  }
  void finish() override {
    sync();
    // Closing would cancel the merging, and each short run would leave one more table.
    connection_.require(connection_.database().PauseBackgroundWork());
    connection_.close();
  }

 private:
  [[nodiscard]] rocksdb::ColumnFamilyHandle* handle_of(std::string_view family) const {
    auto* const handle = connection_.family(family);
    if (handle == nullptr) throw std::logic_error("a column family that was not opened");
    return handle;
  }

  Connection connection_;
  Commits commits_;
  rocksdb::WriteBatch batch_;
};

constexpr Engine kEngine{
    [](const SharedHost& host, const std::string& directory,
       LogDamage log_damage) -> std::unique_ptr<Database> {
      return std::make_unique<ReadDatabase>(host, directory, log_damage);
    },
    [](const SharedHost& host, const std::string& directory,
       std::string_view family) -> std::unique_ptr<Database> {
      return std::make_unique<ReadDatabase>(host, directory, family);
    },
    [](const SharedHost& host, const std::string& directory,
       const std::vector<std::string>& families, Commits commits) -> std::unique_ptr<Writer> {
      return std::make_unique<BatchWriter>(host, directory, families, commits);
    }};

}  // namespace
}  // namespace mqstore::rocks

// The single executable has RocksDB's static initialisers in a section of this name, so that they
// do not run at every start. In the module there is no such section.
using Initialiser = void (*)();
[[gnu::weak]] extern const Initialiser kFirstInitialiser asm("__start_mqstore_rocksdb_init");
[[gnu::weak]] extern const Initialiser kEndOfInitialisers asm("__stop_mqstore_rocksdb_init");

const mqstore::rocks::Engine* mqstore_rocksdb_engine() {
  std::for_each(&kFirstInitialiser, &kEndOfInitialisers, [](Initialiser run) { run(); });
  return &mqstore::rocks::kEngine;
}
