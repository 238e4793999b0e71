#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/shared_options.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/table.hpp"
#include "formats/failure.hpp"

namespace mqstore::cli {
namespace {

std::string to_table(const std::vector<OffsetAnswer>& answers, const Terminal& terminal) {
  using std::to_string;
  Table table(terminal, {{"QUEUE", Column::number},
                         {"OFFSET", Column::number},
                         {"MIN", Column::number},
                         {"MAX", Column::number},
                         {"SOURCE", Column::fixed}});
  for (const OffsetAnswer& answer : answers) {
    table.add({to_string(answer.queue_id), answer.offset ? to_string(answer.offset->value) : "-",
               to_string(answer.range.min.value), to_string(answer.range.max.value),
               answer.offset ? name_of(answer.source) : "not found"});
  }
  return table.take();
}

class QueryOffset : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.text_or_empty("-g,--group", "GROUP", "The consumer group", query_.group);
    options.text("-t,--topic", "TOPIC", "The topic", query_.topic).required();
    options.number<std::int32_t>("-q,--queue", "N", "Only this queue; prints the bare number",
                                 query_.queue_id);
    options.time("--time", "In place of -g: the first offset stored at or after TIME", query_.time);
    options.flag("--no-zero-fallback", "Never answer 0 for a missing offset", no_zero_fallback_);
    declare_hot_window(options, query_.window);
  }

  Exit run(Console& console) override {
    if (query_.group.empty() != query_.time.has_value()) {
      fail(ErrorKind::bad_input, "give either -g GROUP or --time TIME");
    }
    query_.zero_fallback = !no_zero_fallback_;
    const auto answers = query_offsets(store_.path, query_, store_.options(console));
    if (store_.json) {
      console.print(json_line(answers));
    } else if (!query_.queue_id) {
      console.print(to_table(answers, console.terminal()));
    } else if (const auto offset = answers.front().offset) {
      console.print(fmt::format("{}\n", offset->value));
    } else {
      console.note(fmt::format("QUERY_NOT_FOUND: group '{}' has committed no offset for this queue",
                               query_.group));
    }
    const auto found = [](const OffsetAnswer& answer) { return answer.offset.has_value(); };
    return !answers.empty() && std::all_of(answers.begin(), answers.end(), found) ? Exit::ok
                                                                                  : Exit::no;
  }

 private:
  StoreArguments store_;
  OffsetQuery query_;
  bool no_zero_fallback_ = false;
};

}  // namespace

CommandInfo query_offset_command() {
  return {"query-offset", "Say where a consumer group would resume",
          "  mqstore query-offset ~/store -g billing -t orders\n"
          "  next=$(mqstore query-offset ~/store -g billing -t orders -q 0)\n"
          "  mqstore query-offset ~/store -t orders --time 2h\n",
          CommandInfo::Kind::reads, make_command<QueryOffset>};
}

}  // namespace mqstore::cli
