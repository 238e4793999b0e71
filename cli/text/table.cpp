#include "cli/text/table.hpp"

#include <algorithm>
#include <numeric>

#include "cli/text/human.hpp"
#include "cli/text/width.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kGap = 2, kNarrowest = 8, kWidestBar = 30;

std::string fitted(const Cell& cell, Column::Kind kind, std::size_t width) {
  if (kind == Column::bar && cell.text.empty()) return draw_bar(cell.share, width);
  // These names differ only in their middle.
  constexpr std::string_view kOfTransactions = "RMQ_SYS_TRANS_";
  if (kind == Column::name && cell.text.starts_with(kOfTransactions) && cell.text.size() > width) {
    return cut_end("…" + cell.text.substr(kOfTransactions.size()), width);
  }
  return kind == Column::name ? cut_middle(cell.text, width) : cut_end(cell.text, width);
}

}  // namespace

Cell::Cell(std::string_view raw, Style look) : text(printable(raw)), style(look) {}

Cell Cell::bar(std::int64_t value, std::int64_t largest, Style look) {
  Cell cell("", look);
  if (largest > 0) cell.share = static_cast<double>(value) / static_cast<double>(largest);
  return cell;
}

Table::Table(Terminal terminal, std::vector<Column> columns)
    : terminal_(terminal), columns_(std::move(columns)), widest_(columns_.size()) {
  std::vector<Cell> titles;
  for (const Column& column : columns_) titles.emplace_back(column.title, Style::bold);
  add(std::move(titles));
}

std::string Table::take() {
  for (const auto& row : rows_) {
    for (std::size_t i = 0; row.size() == columns_.size() && i < row.size(); ++i) {
      widest_[i] = std::max(widest_[i], display_width(row.at(i).text));
    }
  }
  const std::vector<std::size_t> widths = fit();
  std::string text;
  for (const auto& row : rows_) text += line(row, widths);
  rows_.clear();
  return text;
}

// Takes room from whichever column that may be cut is widest, until the line fits.
std::vector<std::size_t> Table::fit() const {
  std::vector<std::size_t> widths = widest_;
  const auto claim = [&](std::size_t i) -> std::size_t {
    const Column::Kind kind = columns_[i].kind;
    if (kind == Column::fixed || kind == Column::number || widths[i] <= kNarrowest) return 0;
    return kind == Column::bar ? widths[i] * 3 : widths[i];  // Words matter more than a bar.
  };
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (columns_[i].kind == Column::bar) widths[i] = kWidestBar;
  }
  std::size_t total = std::accumulate(widths.begin(), widths.end(), kGap * (widths.size() - 1));
  for (; total > terminal_.columns; --total) {
    std::size_t widest = 0;
    for (std::size_t i = 1; i < widths.size(); ++i) {
      if (claim(i) >= claim(widest)) widest = i;
    }
    if (claim(widest) == 0) break;
    --widths[widest];
  }
  return widths;
}

std::string Table::line(const std::vector<Cell>& row,
                        const std::vector<std::size_t>& widths) const {
  if (row.size() < columns_.size()) {
    const std::string shown = cut_end(row.front().text, terminal_.columns - kGap);
    return std::string(kGap, ' ') + terminal_.paint(row.front().style, shown) + '\n';
  }
  std::string text;
  std::size_t spaces = 0;  // Owed, and written only if something follows.
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::string shown = fitted(row[i], columns_[i].kind, widths[i]);
    const std::size_t padding = widths[i] - std::min(widths[i], display_width(shown));
    const bool on_right = columns_[i].kind == Column::number;
    if (on_right) spaces += padding;
    if (!shown.empty()) {
      text.append(spaces, ' ').append(terminal_.paint(row[i].style, shown));
      spaces = 0;
    }
    spaces += kGap + (on_right ? 0 : padding);
  }
  return text + '\n';
}

std::string fact_lines(const Terminal& terminal, const std::vector<Fact>& facts) {
  std::size_t indent = 0;
  for (const Fact& fact : facts) indent = std::max(indent, display_width(fact.label) + kGap);
  std::string text;
  for (const Fact& fact : facts) {
    text += terminal.paint(Style::bold, fact.label);
    text.append(indent - display_width(fact.label), ' ');
    text += terminal.paint(fact.value.style, wrap(fact.value.text, terminal.columns, indent));
    text += '\n';
  }
  return text;
}

}  // namespace mqstore::cli
