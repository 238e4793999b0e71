#include "mqstore/copy.hpp"

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/shared_options.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

class Copy : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    options.text("DEST", "", "An absent or empty directory", destination_).required();
    options.add({"-t,--topic", "TOPIC",
                 "Only this topic, with its delayed, timer, half and retry messages",
                 Option::Arity::many,
                 [this](const std::string& text) { options_.topics.push_back(parse_name(text)); }});
    options.time("-b,--begin", "Only what was stored at or after TIME, or is still pending",
                 options_.begin);
    options.time("-e,--end", "Only what was stored at or before TIME", options_.end,
                 &NamedTime::last);
    options.size("--segment-size", "Size of a CommitLog file (default: as in STORE)",
                 options_.segment_bytes);
    options.number("--queue-file-entries", "N",
                   "Entries in a ConsumeQueue file (default: as in STORE)",
                   options_.queue_file_entries, 1);
    declare_index_shape(options, options_.index);
    options.choice<QueueStore>(
        "--queue-store", "How to store the ConsumeQueues (default: as in STORE)",
        options_.queue_store, {{"files", QueueStore::files}, {"rocksdb", QueueStore::rocksdb}});
    options.flag("--redact", "Replace bodies, keys, user properties and addresses with filler",
                 options_.redact);
  }

  Exit run(Console& console) override {
    const CopyResult result =
        copy_store(store_.path, destination_, options_, store_.options(console));
    warn(result, console);
    console.print(store_.json ? json_line(result) : to_text(result));
    return Exit::ok;
  }

 private:
  void warn(const CopyResult& result, Console& console) const {
    if (result.copied == 0 && (options_.begin || options_.end || !options_.topics.empty())) {
      console.warn(
          "no message was selected, so the copy has only the next queue offset of each queue");
    }
    if (result.uncommitted > 0) {
      console.warn(fmt::format(
          "the copy has {} that this replica had not recorded as committed; their producers "
          "may have sent them again",
          counted(result.uncommitted, "message")));
    }
    if (store_.json && result.offsets_changed) console.note(kIdsDiffer);
  }

  [[nodiscard]] std::string to_text(const CopyResult& result) const {
    const std::string root = printable(std::filesystem::absolute(destination_).native());
    std::string text = fmt::format("Copied {} ({}) to {}.\n", counted(result.copied, "message"),
                                   human_size(result.bytes), printable(destination_.native()));
    for (const auto& [what, time] : {std::pair("From", options_.begin), {"Until", options_.end}}) {
      if (time) text += fmt::format("{} {}.\n", what, zoned_time(*time));
    }
    if (result.stand_ins > 0) {
      text += fmt::format("{} the queue offsets of messages that are not in the copy.\n",
                          counted(result.stand_ins, "stand-in holds", "stand-ins hold"));
    }
    if (result.offsets_changed) text += fmt::format("{}\n", kIdsDiffer);
    if (result.waiting_timers > 0) {
      text +=
          fmt::format("For its {}, start the broker within six days, or else repair it first.\n",
                      counted(result.waiting_timers, "waiting timer"));
    }
    if (options_.redact) {
      text +=
          "Bodies, keys, ids, values of user properties and addresses are redacted. Names of "
          "topics, groups, brokers and properties stay, and so do tags, times and sizes.\n";
    }
    text += fmt::format("\nIts broker needs these settings; all but the paths are saved in {}:\n",
                        printable(result.conf.native()));
    text += fmt::format("  storePathRootDir={0}\n  storePathCommitLog={0}/commitlog\n", root);
    for (const std::string& line : result.settings) text += fmt::format("  {}\n", printable(line));
    return text;
  }

  static constexpr std::string_view kIdsDiffer =
      "CommitLog offsets have changed, so offset ids (offsetMsgId) differ from the source's.";

  StoreArguments store_;
  std::filesystem::path destination_;
  CopyOptions options_;
};

}  // namespace

CommandInfo copy_command() {
  return {"copy", "Write a new store with the same queue offsets, in another layout or in part",
          "  mqstore copy ~/store /mnt/new/store --segment-size 256MiB\n"
          "  mqstore copy ~/store /tmp/report -t orders -b 2h --redact\n",
          CommandInfo::Kind::writes, make_command<Copy>};
}

}  // namespace mqstore::cli
