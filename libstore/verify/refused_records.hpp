#pragma once

#include <set>
#include <string>

#include "formats/record.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

/// Records of sources that the store's queues, index or damaged bytes have shown to be of another
/// history. A repair replaces that evidence, so it keeps the result for the next one.
class RefusedRecords {
 public:
  /// Reads the file, if there is one. Lines that make no sense are left out.
  explicit RefusedRecords(const Store& store);

  [[nodiscard]] static Path path_in(const Store& store) {
    return store.own_path("refused-records");
  }
  /// Only those that the file had.
  [[nodiscard]] bool has(const RecordView& record) const;
  void add(const RecordView& record);
  /// The file's new content; empty if nothing has been added.
  [[nodiscard]] std::string print() const;

 private:
  std::set<std::string> saved_, added_;
};

}  // namespace mqstore
