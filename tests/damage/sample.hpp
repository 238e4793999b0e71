#pragma once

#include "mqstore/store_options.hpp"
#include "tests/damage/raw_store.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::damage {

/// A sound store, and what is true of it.
class Sample {
 public:
  /// A store in testdata/, or one of two that are made here with segments of a few KiB: "in-turn",
  /// whose queues are used in turn, and "mixed", whose topics differ in one bit.
  explicit Sample(const std::string& name);

  /// Makes the store on disk hold these files.
  void put_on_disk(const Files& wanted);
  /// Reads it back.
  const Files& read_disk();
  [[nodiscard]] Path spare_path() const { return scratch_.path() / "copy"; }

  Path store;
  StoreOptions options;
  Files files;
  std::map<std::int64_t, std::string> segments;
  std::int64_t segment_bytes = 0;
  bool is_dledger = false;
  std::vector<RawRecord> records;
  /// For each queue, the numbers of its records and their places, in order.
  std::map<Queue, std::vector<std::pair<std::size_t, Place>>> queues;

 private:
  testing::Scratch scratch_;
  Files on_disk_;
};

}  // namespace mqstore::damage
