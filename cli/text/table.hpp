#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/text/terminal.hpp"

namespace mqstore::cli {

struct Column {
  enum Kind {
    name,    ///< Left-aligned. On a narrow screen it loses its middle.
    prose,   ///< Left-aligned. On a narrow screen it loses its end.
    fixed,   ///< Left-aligned and never cut.
    number,  ///< Right-aligned and never cut.
    bar,     ///< Drawn from Cell::bar() in the room that is left.
  };
  std::string title;
  Kind kind = name;
};

/// Takes raw text, from a store or not, and escapes it.
struct Cell {
  Cell(std::string_view raw, Style look = Style::plain);
  Cell(const std::string& raw, Style look = Style::plain) : Cell(std::string_view(raw), look) {}
  Cell(const char* raw, Style look = Style::plain) : Cell(std::string_view(raw), look) {}

  [[nodiscard]] static Cell bar(std::int64_t value, std::int64_t largest,
                                Style look = Style::accent);

  std::string text;
  Style style = Style::plain;
  double share = 0;
};

/// Aligned columns under a line of titles, fitted to the terminal:
///
///   Table table(terminal, {{"TOPIC"}, {"MESSAGES", Column::number}, {"", Column::bar}});
///   table.add({topic, human_count(n), Cell::bar(n, largest)});
///   print(table.take());
class Table {
 public:
  Table(Terminal terminal, std::vector<Column> columns);

  /// One cell for each column.
  void add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }
  /// An indented line under the last row, across all columns. The table must have several.
  void add_line(Cell cell) { rows_.push_back({std::move(cell)}); }

  /// The lines for the rows added since the last call; the first call puts the titles above them.
  /// A stream may call it again and again: columns then grow if they must, and never narrow.
  [[nodiscard]] std::string take();

 private:
  [[nodiscard]] std::vector<std::size_t> fit() const;
  [[nodiscard]] std::string line(const std::vector<Cell>& row,
                                 const std::vector<std::size_t>& widths) const;

  Terminal terminal_;
  std::vector<Column> columns_;
  std::vector<std::size_t> widest_;
  std::vector<std::vector<Cell>> rows_;
};

/// A label and what there is to say about it. The value is raw text, like a cell's.
struct Fact {
  std::string label;
  Cell value;
};

/// One fact a line, with the values aligned and wrapped to the terminal.
[[nodiscard]] std::string fact_lines(const Terminal& terminal, const std::vector<Fact>& facts);

}  // namespace mqstore::cli
