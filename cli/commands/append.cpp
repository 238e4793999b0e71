#include "cli/commands/commands.hpp"
#include "cli/commands/input_options.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/shared_options.hpp"
#include "cli/commands/source_date.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "mqstore/writer.hpp"

namespace mqstore::cli {
namespace {

using TopicType = WriterOptions::TopicType;

/// Fills in the sizes that were not given. A segment still takes the largest message of a broker.
void choose_small_files(WriterOptions& options) {
  options.segment_bytes = options.segment_bytes.value_or(8 * kMiB);
  options.queue_file_entries = options.queue_file_entries.value_or(1000);
  if (!options.index.slots && !options.index.entries) options.index.slots = 2500;
}

class Append : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    input_.declare(options);
    options.number<std::int32_t>("--queues", "N", "Queues of a new topic (default 4)",
                                 options_.queues, 1, WriterOptions::kMaxQueues);
    options.choice<TopicType>("--topic-type", "The message type of a new topic",
                              options_.topic_type,
                              {{"normal", TopicType::normal},
                               {"fifo", TopicType::fifo},
                               {"delay", TopicType::delay},
                               {"transaction", TopicType::transaction}});
    options.flag(
        "--as-broker",
        "Hold delayed, timer and half messages as a broker does, and choose queues by sharding key",
        options_.as_broker);
    options.flag("--by-key", "Choose the queue by the hash of the first key",
                 options_.queue_by_key);
    options.choice<Compression>(
        "--compress", "Compress bodies of 4 KiB and more", options_.compression,
        {{"zlib", Compression::zlib}, {"lz4", Compression::lz4}, {"zstd", Compression::zstd}});
    options.choice<FlushMode>(
        "--flush", "With sync, acknowledge only what is on disk (default async)", options_.flush,
        {{"sync", FlushMode::sync}, {"async", FlushMode::async}});
    options.flag("--ack", "Print a JSON line for each stored message", acknowledge_);
    options.flag("--quiet", "Print no summary and no progress", quiet_);
    options.flag("--keep-store-time", "Keep the input's storeTimestamp and storeHost",
                 append_.keep_store_time);
    options.flag("--no-reput",
                 "Write only the CommitLog; reput or a broker builds the ConsumeQueues and the "
                 "IndexFile later",
                 no_reput_);
    options.flag("--small", "Give a new store small files, as for a test", small_);
    options.size("--segment-size", "Size of a CommitLog file (default 1GiB)",
                 options_.segment_bytes);
    options.number("--queue-file-entries", "N", "Entries in a ConsumeQueue file (default 300000)",
                   options_.queue_file_entries, 1);
    declare_index_shape(options, options_.index);
  }

  Exit run(Console& console) override {
    Input input = input_.input(console);
    StoreOptions store_options = with_source_date(store_.options(console));
    if (quiet_) input.on_progress = store_options.on_progress = nullptr;
    if (small_) choose_small_files(options_);
    options_.dispatch = !no_reput_;
    Writer writer(store_.path, options_, store_options);
    catch_interrupts();
    append_.stop_asked = interrupted;
    if (acknowledge_) {
      append_.on_stored = [&console](std::string_view json_lines) {
        console.print(json_lines);
        console.flush();
      };
    }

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
    attempt([&] { writer.append_input(input, append_); });
    // An empty store that a failure left would refuse other sizes in the corrected command.
    attempt([&] { failure.empty() ? writer.close() : writer.abandon(); });
    if (failure.empty()) attempt([&] { report(writer.totals(), input_.skipped(), console); });
    if (!failure.empty()) {
      fail(ErrorKind::io, "{}\n{} written before that.", failure,
           counted(writer.totals().messages, "message was", "messages were"));
    }
    return input_.skipped() > 0 ? Exit::incomplete : Exit::ok;
  }

 private:
  void report(const AppendTotals& totals, std::int64_t skipped, Console& console) const {
    const std::string text = fmt::format(
        "Appended {} ({}){}.", counted(totals.messages, "message"), human_size(totals.bytes),
        skipped > 0 ? "; skipped " + counted(skipped, "bad line") : "");
    if (store_.json) {
      console.print(json_line(totals, skipped));
    } else if (quiet_) {
      return;
    } else if (acknowledge_) {
      console.note(text);  // Standard output stays pure JSON Lines.
    } else {
      console.print(text + '\n');
    }
    console.flush();
  }

  StoreArguments store_;
  InputOptions input_;
  WriterOptions options_;
  AppendInputOptions append_;
  bool acknowledge_ = false, no_reput_ = false, quiet_ = false, small_ = false;
};

}  // namespace

CommandInfo append_command() {
  return {"append", "Write messages to a store, and create the store if needed",
          "  seq 100 | mqstore append ./store -t numbers\n"
          "  mqstore append ./store messages.jsonl\n"
          "  mqstore dump ~/store -t orders | mqstore append ./copy --keep-store-time\n"
          "  echo later | mqstore append ./fixture -t jobs --small --as-broker --property DELAY=3\n"
          "  tail -f app.log | mqstore append ./store -t logs --flush sync --ack\n",
          CommandInfo::Kind::writes, make_command<Append>};
}

}  // namespace mqstore::cli
