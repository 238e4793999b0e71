#include "libstore/repair/timer_repair.hpp"

#include "formats/failure.hpp"
#include "libstore/repair/repair_plan.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {

void plan_timers(RepairPlan& plan) {
  const TimerAudit& timers = plan.survey.timers;
  if (!plan.remedy.rebuilds_timers || !timers.files) return;
  const Store& store = plan.survey.store;
  const TimerSettings& settings = timers.files->settings();
  if (settings.may_use_rocksdb) {
    fail(ErrorKind::unsupported,
         "the timers of {} would have to be scheduled again, but they seem to be in RocksDB, which "
         "mqstore does not write. If timerRocksDBEnable is off, pass the broker's conf with -c; "
         "else restore the store from a replica, or save its messages with 'mqstore dump'",
         store.root().native());
  }
  TimerRebuild(*timers.files, timers.history, timers.now)
      .add_config(plan.config_files, timers.queue_end);

  std::int64_t waiting = 0;
  NameList doubtful, unusable;
  for (const TimerRecord& timer : timers.history.records) {
    using State = TimerRecord::State;
    waiting += timer.is_to_be_delivered() ? 1 : 0;
    if (timer.state == State::doubtful && !timer.is_marked) {
      doubtful.add(std::to_string(timer.at.value));
    }
    if (timer.state == State::unusable) unusable.add(std::to_string(timer.at.value));
  }
  std::string message = fmt::format(
      "rebuild the timer log and wheel, with {}; start the broker within six days, or else repair "
      "again",
      quantity(waiting, "waiting timer"));
  if (settings.is_file_size_assumed && waiting + doubtful.count() > 0) {
    message += ". If the broker's conf sets mappedFileSizeTimerLog, pass it with -c";
  }
  const Path directory = TimerFiles::log_directory(store);
  plan.report.actions.push_back({"rebuild-timers", directory, std::move(message)});
  const auto leave_out = [&](const NameList& offsets, std::string_view why) {
    if (offsets.count() == 0) return;
    plan.report.actions.push_back(
        {"skip-timers", directory,
         fmt::format("leave out {} {}, at log offset {}", quantity(offsets.count(), "timer"), why,
                     offsets.text())});
  };
  leave_out(doubtful, "whose time has passed, and whose delivery may be among the lost records");
  leave_out(unusable, "with no readable time or destination");
}

void stage_timers(const RepairPlan& plan, JournalDraft& draft) {
  const TimerAudit& timers = plan.survey.timers;
  if (!plan.remedy.rebuilds_timers || !timers.files) return;
  stage_timer_files(plan.survey.store, TimerRebuild(*timers.files, timers.history, timers.now),
                    draft);
}

void stage_timer_files(const Store& store, const TimerRebuild& rebuild, JournalDraft& draft) {
  const Path directory = TimerFiles::log_directory(store), wheel = TimerFiles::wheel_path(store);
  rebuild.write(draft.staged(directory), draft.staged(wheel));
  draft.replace_directory(directory);
  draft.replace(wheel);
  for (const auto& snapshot : TimerFiles::snapshots(store)) draft.remove(snapshot.second);
}

}  // namespace mqstore
