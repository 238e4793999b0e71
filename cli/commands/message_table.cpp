#include "cli/commands/message_table.hpp"

#include <utility>

#include "cli/text/human.hpp"
#include "cli/text/width.hpp"
#include "formats/dispatch_facts.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kKeysCells = 48, kBodyCells = 160;

Cell excerpt(std::string_view text, std::size_t cells) {
  constexpr std::size_t kMostBytesPerCell = 4;
  Cell cell(text.substr(0, (cells + 1) * kMostBytesPerCell));
  cell.text = cut_end(cell.text, cells);
  return cell;
}

Cell body_cell(std::string_view body) {
  if (is_utf8(body)) return excerpt(body, kBodyCells);
  return {"(binary, " + human_size(std::ssize(body)) + ")", Style::dim};
}

}  // namespace

MessageTable::MessageTable(const Terminal& terminal, Contents contents)
    : contents_(contents), wide_(terminal.is_wide()), table_(terminal, columns()) {}

std::vector<Column> MessageTable::columns() const {
  std::vector<Column> all;
  if (contents_.pending) {
    all = {{"DUE", Column::fixed}, {"KIND", Column::fixed}, {"TOPIC"}, {"Q", Column::number}};
  } else {
    all = {{"STORED", Column::fixed}, {"TOPIC"}, {"Q", Column::number}, {"OFFSET", Column::number}};
  }
  if (wide_) all.insert(all.end(), {{"LOG OFFSET", Column::number}, {"SIZE", Column::number}});
  all.insert(all.end(), {{"TAGS", Column::prose}, {"KEYS", Column::prose}});
  if (contents_.body) all.push_back({"BODY", Column::prose});
  return all;
}

void MessageTable::add(const Match& match) {
  using std::to_string;
  const RecordView& record = match.record();
  const auto time = wide_ ? precise_time : human_time;
  std::vector<Cell> row;
  if (const auto& pending = match.pending()) {
    row = {pending->due ? time(*pending->due) : "-", name_of(pending->kind),
           Cell(pending->real_topic, Style::accent), to_string(pending->real_queue_id)};
  } else {
    row = {time(record.store_timestamp()), Cell(record.topic(), Style::accent),
           to_string(record.queue_id()),
           record.is_queued() ? to_string(record.queue_offset().value) : "-"};
  }
  if (wide_)
    row.insert(row.end(), {to_string(record.log_offset().value), to_string(record.size())});
  const DispatchProperties properties(record.properties());
  row.insert(row.end(),
             {excerpt(properties.tags, kKeysCells), excerpt(properties.keys, kKeysCells)});
  if (contents_.body) row.push_back(body_cell(match.body()));
  table_.add(std::move(row));
  ++waiting_;
}

std::string MessageTable::take() { return std::exchange(waiting_, 0) == 0 ? "" : table_.take(); }

}  // namespace mqstore::cli
