#pragma once

#include <string>

#include "cli/text/table.hpp"
#include "libstore/search/match.hpp"

namespace mqstore::cli {

/// Messages for people, one a line. A narrow screen gets fewer columns.
class MessageTable {
 public:
  struct Contents {
    bool pending = false;  ///< Kind, due time and destination take the place of time and position.
    bool body = true;
  };

  MessageTable(const Terminal& terminal, Contents contents);

  void add(const Match& match);
  [[nodiscard]] std::size_t rows_waiting() const { return waiting_; }
  /// The lines not taken yet; empty without any.
  [[nodiscard]] std::string take();

 private:
  [[nodiscard]] std::vector<Column> columns() const;

  Contents contents_;
  bool wide_;
  Table table_;
  std::size_t waiting_ = 0;
};

}  // namespace mqstore::cli
