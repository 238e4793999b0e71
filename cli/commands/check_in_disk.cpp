#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/shared_options.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"
#include "cli/text/table.hpp"

namespace mqstore::cli {
namespace {

class CheckInDisk : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options);
    options.text("-t,--topic", "TOPIC", "The topic", queue_.topic).required();
    options.number<std::int32_t>("-q,--queue", "N", "The queue id", queue_.queue_id).required();
    options.number<QueueOffset>("-o,--offset", "OFFSET", "The queue offset", offset_).required();
    declare_hot_window(options, window_);
    options.flag("--quiet", "Print nothing; exit 0 if in disk and 1 if not", quiet_);
  }

  Exit run(Console& console) override {
    const InDiskAnswer answer =
        check_in_disk(store_.path, queue_, offset_, window_, store_.options(console));
    if (quiet_) return answer.in_disk ? Exit::ok : Exit::no;
    console.print(store_.json ? json_line(answer, window_)
                              : fact_lines(console.terminal(), facts(answer)));
    return Exit::ok;
  }

 private:
  [[nodiscard]] std::vector<Fact> facts(const InDiskAnswer& answer) const {
    const Fact meaning{
        "Meaning", "This says whether the data is hot or cold, not whether it is safely on disk."};
    if (!answer.log_offset) {
      return {
          {"In disk", fmt::format("no: offset {} is not found in the queue (min {}, max {})",
                                  offset_.value, answer.range.min.value, answer.range.max.value)},
          meaning};
    }
    return {{"In disk", answer.in_disk ? "yes (cold)" : "no (hot)"},
            {"Log offset", std::to_string(answer.log_offset->value)},
            {"Behind the end", human_size(answer.behind_bytes)},
            {"Threshold", human_size(window_.bytes())},
            {"In page cache", answer.resident ? "yes" : "no"},
            meaning};
  }

  StoreArguments store_;
  QueueKey queue_;
  QueueOffset offset_;
  HotWindow window_;
  bool quiet_ = false;
};

}  // namespace

CommandInfo check_in_disk_command() {
  return {"check-in-disk", "Say whether a broker would count a message as cold",
          "  mqstore check-in-disk ~/store -t orders -q 0 -o 120\n"
          "  mqstore check-in-disk ~/store -t orders -q 0 -o 0 --memory 16GiB --quiet\n",
          CommandInfo::Kind::reads, make_command<CheckInDisk>};
}

}  // namespace mqstore::cli
