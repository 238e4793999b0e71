#pragma once

#include "mqstore/store_options.hpp"
#include "tests/damage/raw_store.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::damage {

/// A directory of its own that holds one store at a time.
class StoreOnDisk {
 protected:
  testing::Scratch scratch_;

 public:
  StoreOnDisk() = default;
  /// An empty one, with the same broker.conf.
  explicit StoreOnDisk(const StoreOptions& like);

  /// Makes the store on disk hold these files.
  void put_on_disk(const Files& wanted);
  /// Reads it back.
  const Files& read_disk();
  [[nodiscard]] Path spare_path() const { return scratch_.path() / "copy"; }

  Path store;
  StoreOptions options;

 private:
  Files on_disk_;
};

/// A sound store, and what is true of it.
class Sample : public StoreOnDisk {
 public:
  /// A store in testdata/, or one of two that are made here with segments of a few KiB: "in-turn",
  /// whose queues are used in turn, and "mixed", whose topics differ in one bit.
  explicit Sample(const std::string& name);

  /// The name of the file that holds this log offset.
  [[nodiscard]] const std::string& segment_at(std::int64_t offset) const {
    return segments.at(offset - offset % segment_bytes);
  }
  /// What DLedger has in front of a record that read_log() gave. Empty in a plain segment.
  [[nodiscard]] std::string_view frame_of(const RawRecord& record) const;

  Files files;
  std::map<std::int64_t, std::string> segments;
  std::int64_t segment_bytes = 0;
  bool is_dledger = false;
  std::vector<RawRecord> records;
  /// For each queue, the numbers of its records and their places, in order.
  std::map<Queue, std::vector<std::pair<std::size_t, Place>>> queues;
};

}  // namespace mqstore::damage
