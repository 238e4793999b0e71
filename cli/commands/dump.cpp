#include <fmt/core.h>

#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/commands/message_table.hpp"
#include "cli/commands/selector_options.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "formats/json_text.hpp"
#include "formats/message_json_writer.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/search/search.hpp"

namespace mqstore::cli {
namespace {

enum class Format { json_lines, table, body };

constexpr std::size_t kRowsPerPrint = 1024;

std::string pending_fields(const Pending& pending) {
  std::string topic(json_text::string_room(pending.real_topic.size()), '\0');
  topic.resize(json_text::put_string(topic.data(), pending.real_topic) - topic.data());
  return fmt::format(R"(,"pending":"{}","realTopic":{},"realQueueId":{}{})", name_of(pending.kind),
                     topic, pending.real_queue_id,
                     pending.due ? fmt::format(R"(,"dueTimestamp":{})", *pending.due) : "");
}

Output::Format json_lines(bool with_body) {
  return [with_body, writer = MessageJsonWriter()](const Match& match, Buffer& out) mutable {
    std::optional<MessageJsonWriter::Body> body;
    if (with_body) body = {match.body(), !match.body_problem().empty()};
    if (!match.pending()) return writer.write(out, match.record(), body);
    writer.write(out, match.record(), body, pending_fields(*match.pending()));
  };
}

// A file or a pipe gets the very bytes; a screen must not be driven by them.
Output::Format bodies(bool on_screen) {
  return [on_screen](const Match& match, Buffer& out) {
    std::string_view body = match.body();
    do {
      out.append(on_screen ? printable(take_until(body, '\n')) : std::exchange(body, {}));
      out.append("\n");
    } while (!body.empty());
  };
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
    const Store store(store_.path, store_.options(console), Store::Access::read_log);
    CommitLog log(store);
    Search search(log, selection);

    MessageTable table(console.terminal(), {.pending = selection.pending, .body = !no_body_});
    const Output out = output(search, table, console);
    const auto keep_waiting = [&] {
      console.print(table.take());
      console.flush();
      catch_interrupts();
      return !interrupted();
    };
    const SelectionSummary summary =
        follow_ ? search.follow(log, out, keep_waiting) : search.run(out);
    console.print(count_ ? fmt::format("{}\n", summary.messages) : table.take());
    return report_selection(console, log, selection, summary);
  }

 private:
  [[nodiscard]] Output output(Search& search, MessageTable& table, Console& console) const {
    if (count_) return {};
    if (format_ == Format::table) {
      return search.one_by_one([&](const Match& match) {
        table.add(match);
        if (table.rows_waiting() == kRowsPerPrint) console.print(table.take());
        return true;
      });
    }
    return {
        format_ == Format::body ? bodies(console.terminal().is_screen()) : json_lines(!no_body_),
        [&console](std::string_view bytes) {
          console.print(bytes);
          return !interrupted();
        }};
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
