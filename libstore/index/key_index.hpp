#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/index_layout.hpp"
#include "libstore/io/file.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

struct IndexFile {
  Path path;
  std::int64_t size = 0;
  IndexHeader header;                ///< As found: its fields may be nonsense.
  io::ReadErrors* errors = nullptr;  ///< The store's.
};

/// The key index as it was when listed. Never writes, and holds nothing open.
class KeyIndex {
 public:
  explicit KeyIndex(const Store& store);

  /// Oldest first. A broker ignores files whose names are not numbers, and so does this.
  [[nodiscard]] const std::vector<IndexFile>& files() const { return files_; }

  /// That of the files, or with no files the one for new files. Nothing if neither their size nor
  /// the settings tell.
  [[nodiscard]] const std::optional<IndexGeometry>& geometry() const { return geometry_; }
  /// Throws unsupported, asking for the broker's conf, where geometry() has nothing.
  [[nodiscard]] IndexGeometry require_geometry() const;

  /// The latest end time of any file; 0 without files.
  [[nodiscard]] Timestamp end_time() const;

 private:
  std::vector<IndexFile> files_;
  std::optional<IndexGeometry> geometry_;
};

/// Reads the slots and entries of one index file. Throws an io Error if it is gone or unreadable.
class IndexFileReader {
 public:
  IndexFileReader(const IndexFile& listed, IndexGeometry geometry);

  /// The number of the slot's newest entry; 0 if it has none.
  [[nodiscard]] std::int32_t slot(std::int32_t slot) const;
  [[nodiscard]] IndexEntry entry(std::int64_t number) const;
  /// Whether all slots are empty that share a disk sector with this one.
  [[nodiscard]] bool is_in_zeroed_sector(std::int32_t slot) const;
  /// Reads the whole table of slots.
  [[nodiscard]] std::int64_t count_used_slots() const;

  /// Visits (number, entry) for the slot of `hash`, newest first, other hashes included. Returns
  /// false as soon as `visit` does, or the chain is malformed.
  bool follow_chain(std::int32_t hash,
                    const std::function<bool(std::int32_t, const IndexEntry&)>& visit) const;

  /// Visits the entries numbered [first, until). Returns false as soon as `visit` does.
  template <typename Visit>
  bool for_each_entry(std::int64_t first, std::int64_t until, Visit visit) const {
    constexpr std::int64_t kEntriesPerRead = 8192;
    for (std::string bytes; first < until; first += kEntriesPerRead) {
      bytes.resize(std::min(kEntriesPerRead, until - first) * IndexEntry::kBytes);
      read(geometry_.entry_at(first), bytes);
      for (const char *at = bytes.data(), *end = at + bytes.size(); at < end;
           at += IndexEntry::kBytes) {
        if (!visit(IndexEntry::decode(at))) return false;
      }
    }
    return true;
  }

 private:
  void read(std::int64_t position, std::span<char> out) const;

  io::File file_;
  io::ReadErrors* errors_;
  IndexGeometry geometry_;
};

/// Throws bad_input unless a broker could use an index of this shape.
void check_geometry(IndexGeometry geometry);

}  // namespace mqstore
