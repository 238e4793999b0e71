#include <fmt/compile.h>

#include "cli/commands/commands.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/table.hpp"
#include "formats/buffer.hpp"
#include "formats/json_text.hpp"
#include "mqstore/queues.hpp"

namespace mqstore::cli {
namespace {

constexpr std::int64_t kEntriesPerPrint = 1024;

void add_line(Buffer& out, const QueueKey& key, const ListedEntry& entry) {
  constexpr std::size_t kNumbersRoom = 256;
  char* at = out.room(kNumbersRoom + json_text::string_room(key.topic.size()));
  at = json_text::put_string(put(at, "{\"topic\":"), key.topic);
  at = fmt::format_to(
      at,
      FMT_COMPILE(R"(,"queueId":{},"queueOffset":{},"commitLogOffset":{},"size":{},"tagsCode":{})"),
      key.queue_id, entry.queue_offset.value, entry.log_offset.value, entry.size, entry.tags_code);
  if (entry.batch_size) at = json_text::put_integer(put(at, ",\"batchSize\":"), *entry.batch_size);
  out.keep(put(at, "}\n"));
}

void add_row(Table& table, const QueueKey& key, const ListedEntry& entry) {
  using std::to_string;
  std::string offset = to_string(entry.queue_offset.value);
  if (entry.batch_size > 1)
    offset += "-" + to_string(entry.queue_offset.value + *entry.batch_size - 1);
  table.add({key.topic, to_string(key.queue_id), offset, to_string(entry.log_offset.value),
             entry.is_blank ? "blank" : to_string(entry.size), to_string(entry.tags_code)});
}

class DumpCq : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.text("-t,--topic", "TOPIC", "Only this topic", listing_.topic);
    options.number<std::int32_t>("-q,--queue", "N", "Only this queue id", listing_.queue_id);
    options.number<QueueOffset>("-o,--offset", "FROM", "Start each queue at this offset",
                                listing_.from);
    options.number("--limit", "N", "Stop after N entries", limit_);
    options.flag("--all", "Include expired and blank entries", listing_.with_expired);
    options.choice<bool>("--format", "JSON Lines (the default), or a table for people", as_table_,
                         {{"jsonl", false}, {"json", false}, {"table", true}});
  }

  Exit run(Console& console) override {
    Buffer lines;
    Table table(console.terminal(), {{"TOPIC"},
                                     {"QUEUE", Column::number},
                                     {"OFFSET", Column::number},
                                     {"LOG OFFSET", Column::number},
                                     {"SIZE", Column::number},
                                     {"TAGS CODE", Column::number}});
    const auto print = [&] {
      console.print(as_table_ ? table.take() : lines.view());
      lines.clear();
    };
    std::int64_t count = 0;
    const auto add = [&](const QueueKey& key, const ListedEntry& entry) {
      if (count == limit_) return false;
      as_table_ ? add_row(table, key, entry) : add_line(lines, key, entry);
      if (++count % kEntriesPerPrint == 0) print();
      return true;
    };
    const bool whole = list_queue_entries(store_.path, listing_, add, store_.options(console));
    print();
    return whole ? Exit::ok : Exit::incomplete;
  }

 private:
  StoreArguments store_;
  QueueListing listing_;
  std::optional<std::int64_t> limit_;
  bool as_table_ = false;
};

}  // namespace

CommandInfo dump_cq_command() {
  return {"dump-cq", "Print ConsumeQueue entries",
          "  mqstore dump-cq ~/store -t orders -q 0 --format table\n"
          "  mqstore dump-cq ~/store -t orders -o 1000 --limit 10\n",
          CommandInfo::Kind::reads, make_command<DumpCq>};
}

}  // namespace mqstore::cli
