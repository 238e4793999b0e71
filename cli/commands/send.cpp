#include "cli/commands/commands.hpp"
#include "cli/commands/input_options.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/sending/producer_library.hpp"
#include "cli/sending/send_output.hpp"
#include "cli/sending/sending_options.hpp"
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
    options.choice<Compression>("--compress",
                                "Compression for bodies of 4 KiB and more (default zlib)",
                                sending_.producer.compression,
                                {{"zlib", Compression::zlib},
                                 {"lz4", Compression::lz4},
                                 {"zstd", Compression::zstd},
                                 {"none", Compression::none}});
    options.flag("--json", "Print the summary as one JSON object", json_);
    sending_.declare(options);
  }

  Exit run(Console& console) override {
    const Input& input = input_.input(console);
    SendInputOptions options{{producer_options(), sending_.per_second},
                             by_key_,
                             sending_.mode == SendingOptions::Mode::oneway,
                             [&console](std::string_view text) { console.warn(text); }};
    AckPrinter acks(console);
    acks.attach(options.sending, sending_.ack);
    catch_interrupts();
    SendTotals totals = producer_library().send_input(input, options);
    const std::string output_error = acks.close();
    if (totals.failed == 0 && !output_error.empty()) totals.error = output_error;

    const std::int64_t skipped = input_.skipped();
    std::vector<Fact> facts = facts_of(totals);
    if (skipped > 0) facts.push_back({"Skipped", counted(skipped, "bad line")});
    // With --ack, standard output holds JSON lines only.
    const std::string text = sending_.ack ? "" : fact_lines(console.terminal(), facts);
    finish_sending(console, totals, json_ ? json_line(totals, skipped) : text);
    return skipped > 0 ? Exit::incomplete : Exit::ok;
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

  InputOptions input_;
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
