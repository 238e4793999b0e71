#include "mqstore/dump.hpp"

#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/message_table.hpp"
#include "cli/commands/selector_options.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

using Format = DumpOptions::Format;

/// How many messages --expect accepts.
struct Expected {
  std::int64_t count = 0;
  bool or_more = false;
};

Expected parse_expected(std::string_view text) {
  const bool or_more = text.ends_with("..");
  const auto count = parse_decimal(trim(text.substr(0, text.size() - (or_more ? 2 : 0))));
  if (!count || *count < 0) reject_value(text, "a count such as 3, or 3.. for at least 3");
  return {*count, or_more};
}

std::vector<std::string> parse_field_names(std::string_view text) {
  std::vector<std::string> names;
  for_each_piece(text, ',', [&names](auto name) { names.push_back(parse_name(name)); });
  if (names.empty()) reject_value(text, "a list of fields, such as topic,keys,body");
  return names;
}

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
    options.choice<std::optional<Format>>(
        "--format",
        "JSON Lines (the default), a table, each message in full, CSV, each body as a line, or the "
        "bodies' exact bytes",
        format_,
        {{"jsonl", Format::json_lines},
         {"json", Format::json_lines},
         {"table", std::nullopt},
         {"long", Format::long_form},
         {"csv", Format::csv},
         {"body", Format::bodies},
         {"raw", Format::raw}});
    options.parsed("--fields", "A,B", "Only these fields, each in every row", fields_,
                   parse_field_names);
    options.flag("--redact", "Hide bodies, keys, property values and addresses", redact_);
    options.parsed("--expect", "N[..]", "Exit 1 unless exactly N are selected; N.. is at least N",
                   expected_, parse_expected);
  }

  Exit run(Console& console) override {
    check_options();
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
    const Exit exit = report_selection(console, report);
    return expected_ ? check_count(console, report.messages, exit) : exit;
  }

 private:
  [[nodiscard]] bool prints_only_bodies() const {
    return format_ == Format::bodies || format_ == Format::raw;
  }

  void check_options() const {
    const auto is_body = [](const std::string& name) {
      return name == "body" || name == "bodyBase64";
    };
    if (no_body_ && prints_only_bodies()) {
      fail(ErrorKind::bad_input, "this --format with --no-body would print nothing");
    }
    if (no_body_ && std::ranges::any_of(fields_, is_body)) {
      fail(ErrorKind::bad_input, "--fields names the body, which --no-body leaves out");
    }
    if (!fields_.empty() && (!format_ || prints_only_bodies())) {
      fail(ErrorKind::bad_input, "--fields needs --format jsonl, csv or long");
    }
  }

  /// Damage may hide messages, so it outweighs the count.
  [[nodiscard]] Exit check_count(Console& console, std::int64_t count, Exit exit) const {
    const bool is_met = expected_->or_more ? count >= expected_->count : count == expected_->count;
    if (!is_met) {
      console.note(fmt::format("expected {}{}, but selected {}",
                               expected_->or_more ? "at least " : "",
                               counted(expected_->count, "message"), human_count(count)));
    }
    if (exit == Exit::incomplete) return exit;
    return is_met ? Exit::ok : Exit::no;
  }

  [[nodiscard]] DumpOptions output(MessageTable& table, Console& console) const {
    DumpOptions options{.format = format_.value_or(Format::json_lines),
                        .with_bodies = !no_body_,
                        .fields = fields_,
                        .redact = redact_};
    if (!format_ || (prints_only_bodies() && console.terminal().is_screen())) {
      options.visit = [this, &table, &console](const MessageView& message) {
        format_ ? print_escaped(console, message.body) : table.add(message);
        return !interrupted();
      };
    } else if (format_ == Format::csv && console.terminal().is_screen()) {
      options.write = [&console](std::string_view rows) {
        while (!rows.empty()) {
          const std::string_view line = take_until(rows, '\n');
          print_escaped(console, line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
        }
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
  std::optional<Format> format_ = Format::json_lines;  ///< None is the table, which is ours.
  std::vector<std::string> fields_;
  std::optional<Expected> expected_;
  bool redact_ = false;
  bool unpack_ = false, all_ = false, follow_ = false, count_ = false, no_body_ = false;
};

}  // namespace

CommandInfo dump_command() {
  return {"dump", "Print messages, all or selected",
          "  mqstore dump ~/store -k order-17\n"
          "  mqstore dump ~/store -t orders --last 10 --format table\n"
          "  mqstore dump ~/store -b 2h --where \"region = 'eu' AND total > 100\"\n"
          "  mqstore dump ~/store -g billing --unconsumed --count\n"
          "  mqstore dump ~/store -t orders --encoding GBK --format csv > orders.csv\n",
          CommandInfo::Kind::reads, make_command<Dump>};
}

}  // namespace mqstore::cli
