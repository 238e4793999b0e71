#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/buffer.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/sync_set.hpp"
#include "libstore/runtime/zeroed_memory.hpp"

namespace mqstore {

/// Adds keys to the index files of one directory, with the bytes that a broker would write. Slots
/// are kept in memory, loaded and written a page at a time, so a few keys cost a few pages.
class IndexBuilder {
 public:
  /// Goes on from `newest`, which must be sound, or else starts an empty directory. With
  /// `fixed_time`, the names of files depend on neither clock nor time zone.
  IndexBuilder(Path directory, IndexGeometry geometry, const IndexFile* newest = nullptr,
               std::optional<Timestamp> fixed_time = {});

  /// Call for every dispatched record, with or without keys: a broker starts a file at any record.
  void add(LogOffset record, Timestamp stored, std::span<const std::int32_t> hashes);

  /// Announces a hash that will be added soon. Slots are far apart, so each is a cache miss.
  void prefetch(std::int32_t hash) const {
    __builtin_prefetch(head_.data() + IndexGeometry::slot_at(geometry_.slot_of(hash)), 1);
  }

  /// Hands everything to the operating system. The header goes last, so that a reader never sees
  /// it claim what is not there yet.
  void flush();
  /// Also makes it durable.
  void sync();

 private:
  enum class Page : char { on_disk, loaded, changed };

  void start_file(Timestamp stored);
  void put(LogOffset record, Timestamp stored, std::span<const std::int32_t> hashes);
  void put_one_by_one(LogOffset record, Timestamp stored, std::span<const std::int32_t> hashes);
  void begin_changing(std::size_t page);
  [[nodiscard]] io::Extent slots_in_pages(std::size_t first, std::size_t end) const;
  void write_entries();

  Path directory_;
  IndexGeometry geometry_;
  std::optional<Timestamp> fixed_time_;
  std::string newest_name_;
  std::optional<io::File> file_;
  IndexHeader header_;
  /// The start of the file, up to the last slot.
  runtime::ZeroedMemory head_;
  std::vector<Page> pages_;
  Buffer pending_entries_;
  io::SyncSet unsynced_;
  bool unflushed_ = false;
};

}  // namespace mqstore
