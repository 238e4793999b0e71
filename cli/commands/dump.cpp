#include "mqstore/dump.hpp"

#include <fmt/core.h>

#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/commands/shared_options.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"
#include "cli/text/width.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

enum class Format { json_lines, table, body };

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

/// Messages for people, one a line. A narrow screen gets fewer columns. For pending messages, due
/// time, kind and destination take the place of store time and position.
class MessageTable {
 public:
  MessageTable(Console& console, bool pending, bool with_body)
      : console_(console), with_body_(with_body), table_(console.terminal(), columns(pending)) {}

  void add(const MessageView& message) {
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
    if (with_body_) row.push_back(body_cell(message.body));
    table_.add(std::move(row));
    if (++unprinted_ == kRowsPerPrint) print();
  }

  void print() {
    if (std::exchange(unprinted_, 0) > 0) console_.print(table_.take());
  }

 private:
  [[nodiscard]] std::vector<Column> columns(bool pending) const {
    std::vector<Column> all;
    if (pending) {
      all = {{"DUE", Column::fixed}, {"KIND", Column::fixed}, {"TOPIC"}, {"Q", Column::number}};
    } else {
      all = {
          {"STORED", Column::fixed}, {"TOPIC"}, {"Q", Column::number}, {"OFFSET", Column::number}};
    }
    if (wide_) all.insert(all.end(), {{"LOG OFFSET", Column::number}, {"SIZE", Column::number}});
    all.insert(all.end(), {{"TAGS", Column::prose}, {"KEYS", Column::prose}});
    if (with_body_) all.push_back({"BODY", Column::prose});
    return all;
  }

  Console& console_;
  bool with_body_, wide_ = console_.terminal().is_wide();
  Table table_;
  std::size_t unprinted_ = 0;
};

/// A file or a pipe gets a body's exact bytes, but a terminal would obey its control characters.
void print_escaped(Console& console, std::string_view body) {
  do {
    console.print(printable(take_until(body, '\n')) + '\n');
  } while (!body.empty());
}

class Dump : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    selectors_.declare(options);
    options.flag("--unpack", "Split inner batches into their messages", unpack_);
    options.flag("--all", "Include the fillers and stand-ins of a repair", all_);
    options.flag("-f,--follow", "Then wait for new messages", follow_);
    options.flag("--count", "Print only how many there are", count_);
    options.flag("--no-body", "Leave out the bodies", no_body_);
    options.choice<Format>("--format", "JSON Lines (the default), a table, or the bodies", format_,
                           {{"jsonl", Format::json_lines},
                            {"json", Format::json_lines},
                            {"table", Format::table},
                            {"body", Format::body}});
  }

  Exit run(Console& console) override {
    if (no_body_ && format_ == Format::body) {
      throw Error(ErrorKind::bad_input, "--format body with --no-body would print nothing");
    }
    Selection selection = selectors_.selection();
    selection.unpack = unpack_;
    selection.include_repairs = all_;

    MessageTable table(console, selection.pending, !no_body_);
    DumpOptions options = count_ ? DumpOptions{} : output(table, console);
    if (follow_) {
      options.keep_waiting = [&] {
        table.print();
        console.flush();
        catch_interrupts();
        return !interrupted();
      };
    }
    const SelectionReport report =
        dump_messages(store_.path, selection, options, store_.options(console));
    table.print();
    if (count_) console.print(fmt::format("{}\n", report.messages));
    return report_selection(console, report);
  }

 private:
  [[nodiscard]] DumpOptions output(MessageTable& table, Console& console) const {
    DumpOptions options{.with_bodies = !no_body_};
    if (format_ == Format::body) options.format = DumpOptions::Format::bodies;
    if (format_ == Format::table || (format_ == Format::body && console.terminal().is_screen())) {
      options.visit = [this, &table, &console](const MessageView& message) {
        format_ == Format::table ? table.add(message) : print_escaped(console, message.body);
        return !interrupted();
      };
    } else {
      options.write = [&console](std::string_view text) {
        console.print(text);
        return !interrupted();
      };
    }
    return options;
  }

  StoreArguments store_;
  SelectorOptions selectors_;
  Format format_ = Format::json_lines;
  bool unpack_ = false, all_ = false, follow_ = false, count_ = false, no_body_ = false;
};

}  // namespace

CommandInfo dump_command() {
  return {"dump", "Print messages, all or selected",
          "  mqstore dump ~/store -k order-17\n"
          "  mqstore dump ~/store -t orders --last 10 --format table\n"
          "  mqstore dump ~/store -b 2h --where \"region = 'eu' AND total > 100\"\n"
          "  mqstore dump ~/store -g billing --unconsumed --count\n",
          CommandInfo::Kind::reads, make_command<Dump>};
}

}  // namespace mqstore::cli
