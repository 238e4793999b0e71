#include "cli/commands/append_run.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/index_shape_options.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/json_report.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "formats/failure.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::cli {
namespace {

class Append : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    input_.declare(options);
    options.number<std::int32_t>("--queues", "N", "Queues of a new topic (default 4)",
                                 options_.queues, 1, TopicTable::kMaxQueues);
    options.flag("--by-key", "Choose the queue by the hash of the first key",
                 options_.queue_by_key);
    options.choice<Compression>(
        "--compress", "Compress bodies of 4 KiB and more", options_.compression,
        {{"zlib", Compression::zlib}, {"lz4", Compression::lz4}, {"zstd", Compression::zstd}});
    options.choice<FlushMode>(
        "--flush", "With sync, acknowledge only what is on disk (default async)", options_.flush,
        {{"sync", FlushMode::sync}, {"async", FlushMode::async}});
    options.flag("--ack", "Print a JSON line for each stored message", acknowledge_);
    options.flag("--keep-store-time", "Keep the input's storeTimestamp and storeHost",
                 keep_store_time_);
    options.flag("--no-reput", "Leave queues and index to reput or a broker", no_reput_);
    options.size("--segment-size", "Size of a log segment (default 1GiB)", options_.segment_bytes);
    options.number("--queue-file-entries", "N", "Entries in a queue file (default 300000)",
                   options_.queue_file_entries, 1);
    declare_index_shape(options, options_.index);
  }

  Exit run(Console& console) override {
    input_.complete();
    options_.dispatch = !no_reput_;
    const StoreOptions store_options = store_.options(console);
    Appender appender(store_.path, options_, store_options);
    catch_interrupts();
    RecordRules rules = appender.rules();
    rules.keep_store_time = keep_store_time_;
    AppendRun run(input_, appender, rules, acknowledge_, console);

    // The store is closed whatever happens, and the message says how far the input got.
    std::string failure;
    const auto attempt = [&failure](const auto& step) {
      try {
        step();
      } catch (const std::exception& error) {
        if (failure != error.what())
          failure += (failure.empty() ? "" : "\n") + std::string(error.what());
      }
    };
    attempt([&] { run.run(runtime::thread_count(store_options.jobs)); });
    attempt([&] { appender.close(); });
    if (failure.empty()) attempt([&] { report(appender, run.skipped(), console); });
    if (!failure.empty()) {
      fail(ErrorKind::io, "{}\n{} written before that.", failure,
           counted(appender.records_written(), "message was", "messages were"));
    }
    return run.skipped() > 0 ? Exit::incomplete : Exit::ok;
  }

 private:
  void report(const Appender& appender, std::int64_t skipped, Console& console) const {
    const std::string text =
        fmt::format("Appended {} ({}){}.", counted(appender.records_written(), "message"),
                    human_size(appender.bytes_written()),
                    skipped > 0 ? "; skipped " + counted(skipped, "bad line") : "");
    if (store_.json) {
      console.print(Json::object({{"appended", appender.records_written()},
                                  {"bytes", appender.bytes_written()},
                                  {"skipped", skipped}})
                        .line());
    } else if (acknowledge_) {
      console.note(text);  // Standard output stays pure JSON Lines.
    } else {
      console.print(text + '\n');
    }
    console.flush();
  }

  StoreArguments store_;
  InputArguments input_;
  WriterOptions options_;
  bool acknowledge_ = false, keep_store_time_ = false, no_reput_ = false;
};

}  // namespace

CommandInfo append_command() {
  return {"append", "Write messages to a store, creating it if need be",
          "  seq 100 | mqstore append ./store -t numbers\n"
          "  mqstore append ./store messages.jsonl\n"
          "  mqstore dump ~/store -t orders | mqstore append ./copy --keep-store-time\n"
          "  tail -f app.log | mqstore append ./store -t logs --flush sync --ack\n",
          CommandInfo::Kind::writes, make_command<Append>};
}

}  // namespace mqstore::cli
