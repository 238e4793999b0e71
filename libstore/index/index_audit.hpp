#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libstore/index/key_index.hpp"
#include "libstore/io/file.hpp"
#include "libstore/runtime/zeroed_memory.hpp"

namespace mqstore {

/// Walks the index in step with a scan of the whole log, to learn what it lacks and whether its
/// chains are sound. Never writes. Needs memory for the slots of one file.
class IndexAudit {
 public:
  /// `index` must have a geometry, and outlive this.
  explicit IndexAudit(const KeyIndex& index);

  struct Coverage {
    std::size_t keys_present = 0;  ///< How many of the record's keys, from the first on.
    bool index_ended = false;      ///< No entry follows, so the rest could simply be added.
  };

  /// Call for each indexed record in log order, with its key hashes in the broker's order.
  [[nodiscard]] Coverage check(LogOffset record, std::span<const std::int32_t> hashes) {
    if (has_ended_) return {0, true};
    // As a rule the next entries are just these keys, and the one after them is of a later record.
    const std::size_t count = hashes.size();
    bool is_usual = at_ + count < block_.size() && block_[at_ + count].log_offset > record;
    for (std::size_t i = 0; is_usual && i < count; ++i) {
      is_usual = block_[at_ + i].log_offset == record && block_[at_ + i].hash == hashes[i];
    }
    if (!is_usual) return search(record, hashes);
    at_ += count;
    previous_record_ = record;
    return {count};
  }

  /// Reads what is left of the index, once the log is known to end at `log_end`.
  void finish(LogOffset log_end);

  struct Flaw {
    Path file;
    std::string what;
    bool points_past_log = false;
  };
  /// The first thing found so far that would make a broker miss keys that are there, or stop
  /// indexing. Missing and repeated entries are no flaw.
  [[nodiscard]] const std::optional<Flaw>& flaw() const { return flaw_; }
  /// Entries that go back in the log or repeat a record's keys, as a broker leaves after a crash.
  [[nodiscard]] std::int64_t repeated_entries() const { return repeated_; }

 private:
  /// What is kept of an entry.
  struct Key {
    LogOffset log_offset;
    std::int32_t hash, slot;
  };

  [[nodiscard]] bool has_entry() { return at_ < block_.size() || load_block(); }
  Coverage search(LogOffset record, std::span<const std::int32_t> hashes);
  bool load_block();
  void follow_chains();
  void open_next_file();
  void close_file();
  void note_flaw(std::string what, bool points_past_log = false);

  const KeyIndex& index_;
  IndexGeometry geometry_;
  std::size_t next_file_ = 0;
  std::optional<io::File> file_;
  std::int32_t next_number_ = 0, end_number_ = 0;
  runtime::ZeroedMemory slots_;
  std::string bytes_;
  std::vector<Key> block_;
  std::size_t at_ = 0;
  std::vector<std::int32_t> run_;
  LogOffset previous_record_{-1};
  std::int64_t repeated_ = 0;
  bool has_ended_ = false;
  std::optional<Flaw> flaw_;
};

}  // namespace mqstore
