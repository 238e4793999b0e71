#pragma once

#include <vector>

#include "cli/framework/console.hpp"
#include "cli/text/table.hpp"
#include "mqstore/dump.hpp"

namespace mqstore::cli {

/// Messages for people, one a row. A narrow screen gets fewer columns, and each body on a line of
/// its own. For pending messages, due time, kind and destination take the place of store time and
/// position.
class MessageTable {
 public:
  MessageTable(Console& console, bool pending, bool with_body)
      : console_(console), with_body_(with_body), table_(console.terminal(), columns(pending)) {}

  void add(const MessageView& message);
  void print();

 private:
  [[nodiscard]] std::vector<Column> columns(bool pending) const;

  Console& console_;
  bool with_body_, wide_ = console_.terminal().is_wide();
  Table table_;
  std::size_t unprinted_ = 0;
};

}  // namespace mqstore::cli
