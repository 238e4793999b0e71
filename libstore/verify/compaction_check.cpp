#include <algorithm>

#include "libstore/verify/other_file_checker.hpp"

namespace mqstore {
namespace {

constexpr BrokerVersion kFirstWithCompaction{5, 1, 0};

class CompactionCheck : public OtherFileChecker {
 public:
  using OtherFileChecker::OtherFileChecker;

  void check() {
    if (!is_on("enableCompaction", true)) return;
    const Path root = store_.root() / "compaction", logs = root / "compactionLog";
    for (const auto& topic : io::list_directory(logs, errors_)) {
      if (!topic.is_directory) continue;
      for (const auto& id : io::list_directory(logs / topic.name, errors_)) {
        if (!id.is_directory) continue;
        check_compacted_queue(logs / topic.name / id.name,
                              root / "compactionCq" / topic.name / id.name);
      }
    }
  }

 private:
  /// As a broker rounds them.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> compaction_file_bytes() const {
    const std::int64_t unit = entry_bytes(QueueKind::batch);
    const std::int64_t queue =
        std::max<std::int64_t>(conf_.int32("compactionCqMappedFileSize").value_or(10 * kMiB) / unit,
                               1) *
        unit;
    const std::int64_t log = conf_.int32("compactionMappedFileSize").value_or(100 * kMiB);
    const bool rounds_down = log % queue > 0 && log % queue < queue / 2;
    return {queue * (log / queue < 5 ? 5 : log / queue + (rounds_down ? 0 : 1)), queue};
  }

  void check_compacted_queue(const Path& log, const Path& queue) {
    const auto add_problem = [this](const Path& file, const char* problem) {
      add_error("compaction-file", file, problem,
                "put this queue's folders in compaction/ back from a replica or backup; they may "
                "hold the only copy of its messages");
    };
    if (!parse_decimal<std::int32_t>(log.filename().native())) {
      add_problem(log, "this folder's name is not a queue id");
      faults_.back().finding.fix = "move it out of the store";
      return stop_broker(log, kFirstWithCompaction);
    }
    if (!io::is_present(queue)) return add_problem(queue, "a compacted log has lost its queue");
    const auto [log_bytes, queue_bytes] = compaction_file_bytes();
    for (const auto& [directory, bytes] : {std::pair(log, log_bytes), {queue, queue_bytes}}) {
      const bool is_known = !store_.options().broker_conf.empty();
      if (const auto bad = unloadable_file(
              directory,
              is_known ? bytes : io::FileChain({directory}, bytes, 1, errors_).file_bytes(),
              errors_)) {
        return add_problem(
            *bad,
            "a broker does not serve this file's queue, because the file's size or name is wrong");
      }
    }
    for (const auto& [one, other] : {std::pair(log, queue), {queue, log}}) {
      for (const auto& file : io::list_directory(one, errors_)) {
        if (file.is_directory || io::is_present(other / file.name)) continue;
        add_problem(other / file.name,
                    "each compacted log file needs a queue file with the same name");
        return stop_broker(one, kFirstWithCompaction);
      }
    }
  }
};

}  // namespace

void check_compaction(const Reconciliation& reconciled, std::vector<OtherFault>& faults) {
  CompactionCheck(reconciled, faults).check();
}

}  // namespace mqstore
