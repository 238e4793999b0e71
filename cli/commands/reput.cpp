#include "mqstore/reput.hpp"

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "formats/failure.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kProblemsShown = 20;

class Reput : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.flag("--rebuild", "Rebuild every ConsumeQueue from the CommitLog", options_.rebuild);
    options.text("-t,--topic", "TOPIC", "Only this topic's queues", options_.topic);
    options.number<std::int32_t>("-q,--queue", "N", "Only this queue id", options_.queue_id);
    options.flag("--follow", "Keep dispatching while 'append --no-reput' runs, until interrupted",
                 follow_);
    options.flag("--dry-run", "Only count what would be done", options_.dry_run);
  }

  Exit run(Console& console) override {
    if (follow_ && options_.dry_run)
      fail(ErrorKind::bad_input, "give --follow or --dry-run, not both");
    if (follow_) {
      catch_interrupts();
      options_.keep_following = [] { return !interrupted(); };
    }
    const ReputResult result = reput(store_.path, options_, store_.options(console));
    warn(result, console);
    console.print(store_.json ? json_line(result, options_.dry_run) : to_text(result));
    return result.problems.empty() ? Exit::ok : Exit::incomplete;
  }

 private:
  static void warn(const ReputResult& result, Console& console) {
    if (!result.unlisted_topics.empty()) {
      console.warn(
          fmt::format("topics.json lacks {}, which a broker will not serve; to restore a deleted "
                      "topic, use 'mqstore repair --restore-topic'",
                      fmt::join(result.unlisted_topics, ", ")));
    }
    if (result.problems.empty()) return;
    for (std::size_t i = 0; i < std::min(result.problems.size(), kProblemsShown); ++i) {
      console.warn(result.problems[i]);
    }
    console.warn(
        fmt::format("{} left incomplete, so that no queue offset changes; run 'mqstore repair'",
                    counted(std::ssize(result.problems), "queue was", "queues were")));
  }

  [[nodiscard]] std::string to_text(const ReputResult& result) const {
    return fmt::format("Scanned {}; {} {} to queues and {} to the index.\n",
                       counted(result.scanned, "record"),
                       options_.dry_run ? "would dispatch" : "dispatched",
                       human_count(result.dispatched), counted(result.keys, "key"));
  }

  StoreArguments store_;
  ReputOptions options_;
  bool follow_ = false;
};

}  // namespace

CommandInfo reput_command() {
  return {"reput", "Add missing ConsumeQueue and index entries from the CommitLog",
          "  mqstore reput ~/store\n"
          "  mqstore reput ~/store --rebuild -t orders\n",
          CommandInfo::Kind::writes, make_command<Reput>};
}

}  // namespace mqstore::cli
