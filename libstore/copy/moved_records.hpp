#pragma once

#include <optional>
#include <string>

#include "libstore/io/file.hpp"
#include "mqstore/position.hpp"

namespace mqstore {

/// The new log offsets of some records, by their old ones. All but the newest are kept in a file.
class MovedRecords {
 public:
  /// Nothing is at `scratch` yet. The caller removes it.
  explicit MovedRecords(io::Path scratch) : scratch_(std::move(scratch)) {}

  /// In log order.
  void add(LogOffset from, LogOffset to);
  [[nodiscard]] std::optional<LogOffset> find(LogOffset from) const;

 private:
  io::Path scratch_;
  std::optional<io::File> file_;
  std::int64_t bytes_in_file_ = 0;
  std::string newest_;
};

}  // namespace mqstore
