#include "cli/commands/message_table.hpp"

#include <utility>

#include "cli/text/human.hpp"
#include "cli/text/width.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kRowsPerPrint = 1024;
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

void MessageTable::add(const MessageView& message) {
  using std::to_string;
  const auto time = wide_ ? precise_time : human_time;
  std::vector<Cell> row;
  if (const auto& pending = message.pending) {
    row = {pending->due ? time(*pending->due) : "-", name_of(pending->kind),
           Cell(pending->real_topic, Style::accent), to_string(pending->real_queue_id)};
  } else {
    row = {time(message.store_timestamp), Cell(message.topic, Style::accent),
           to_string(message.queue_id),
           message.queue_offset ? to_string(message.queue_offset->value) : "-"};
  }
  if (wide_) {
    row.insert(row.end(), {to_string(message.log_offset.value), to_string(message.store_size)});
  }
  row.insert(row.end(), {excerpt(message.tags, kKeysCells), excerpt(message.keys, kKeysCells)});
  if (with_body_ && wide_) row.push_back(body_cell(message.body));
  table_.add(std::move(row));
  if (with_body_ && !wide_) table_.add_line(body_cell(message.body));
  if (++unprinted_ == kRowsPerPrint) print();
}

void MessageTable::print() {
  if (std::exchange(unprinted_, 0) > 0) console_.print(table_.take());
}

std::vector<Column> MessageTable::columns(bool pending) const {
  std::vector<Column> all;
  if (pending) {
    all = {{time_title("DUE"), Column::fixed},
           {"KIND", Column::fixed},
           {"TOPIC"},
           {"Q", Column::number}};
  } else {
    all = {{time_title("STORED"), Column::fixed},
           {"TOPIC"},
           {"Q", Column::number},
           {"OFFSET", Column::number}};
  }
  if (wide_) all.insert(all.end(), {{"LOG OFFSET", Column::number}, {"SIZE", Column::number}});
  all.insert(all.end(), {{"TAGS", Column::prose}, {"KEYS", Column::prose}});
  if (with_body_ && wide_) all.push_back({"BODY", Column::prose});
  return all;
}

}  // namespace mqstore::cli
