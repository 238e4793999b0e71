#include "cli/commands/commands.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/sending/send_run.hpp"
#include "cli/sending/summary.hpp"
#include "cli/text/human.hpp"

namespace mqstore::cli {
namespace {

// Enough to keep brokers busy, and too few to wait in their queues until they answer "busy".
constexpr std::size_t kAsyncRequests = 128, kAsyncBatches = 16;

class Send : public Command {
 public:
  void declare(Options& options) override {
    input_.declare(options);
    options.flag("--by-key", "Choose the queue by the hash of the first key", by_key_);
    options.choice<Compression>("--compress", "For bodies of 4 KiB and more (default zlib)",
                                sending_.producer.compression,
                                {{"zlib", Compression::zlib},
                                 {"lz4", Compression::lz4},
                                 {"zstd", Compression::zstd},
                                 {"none", Compression::none}});
    options.flag("--json", "Print the summary as one JSON object", json_);
    sending_.declare(options);
  }

  Exit run(Console& console) override {
    input_.complete();
    SendRun run(input_, sending_, producer_options(), by_key_, console);
    catch_interrupts();
    const std::string failure = run.run();

    SendSummary summary(run.tally());
    summary.fields.emplace_back("skipped", run.skipped());
    if (run.skipped() > 0) summary.facts.push_back({"Skipped", counted(run.skipped(), "bad line")});
    summary.finish(console, json_, sending_.ack, failure);
    return run.skipped() > 0 ? Exit::incomplete : Exit::ok;
  }

 private:
  [[nodiscard]] ProducerOptions producer_options() const {
    ProducerOptions options = sending_.for_producer();
    const bool batches = options.auto_batch.enabled;
    std::size_t requests = batches ? kAsyncBatches : kAsyncRequests;
    if (sending_.mode == SendingOptions::Mode::sync) requests = 1;
    options.max_pending_messages = requests * (batches ? options.auto_batch.max_messages : 1);
    return options;
  }

  InputArguments input_;
  SendingOptions sending_;
  bool by_key_ = false, json_ = false;
};

}  // namespace

CommandInfo send_command() {
  return {"send", "Send messages to a running cluster",
          "  echo hello | mqstore send -n ns1:9876 -t greetings\n"
          "  mqstore send -n 'ns1:9876;ns2:9876' --mode async --batch messages.jsonl\n"
          "  tail -f app.log | mqstore send -t logs --latency-fault --ack\n",
          CommandInfo::Kind::writes, make_command<Send>};
}

}  // namespace mqstore::cli
