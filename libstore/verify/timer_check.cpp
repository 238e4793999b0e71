#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

std::string phrase_timers(const TimerHistory& history, const TimerCount& timers) {
  return fmt::format("{} ({}for {}, at log offset {})", quantity(timers.count, "timer"),
                     timers.count > 1 ? "the first " : "",
                     printable(history.topics[timers.first->topic]), timers.first->at.value);
}

/// Nothing unless several files prove it, by having that size and lying that far apart.
std::optional<std::int64_t> size_of_all_files(const io::FileChain& log) {
  const auto& files = log.members();
  const auto differ = [](const auto& a, const auto& b) {
    return a.size != b.size || a.start + a.size != b.start;
  };
  if (files.size() < 2 || std::adjacent_find(files.begin(), files.end(), differ) != files.end()) {
    return std::nullopt;
  }
  return files.front().size;
}

}  // namespace

void Diagnosis::check_timers() {
  const TimerAudit& timers = survey_.timers;
  if (!timers.files) return;
  const Store& store = survey_.store;
  const TimerSettings& settings = timers.files->settings();
  const TimerOutcome& outcome = timers.outcome;
  const Path directory = TimerFiles::log_directory(store);
  const Remedy rebuild{.rebuilds_timers = true};
  // In a store that only mqstore has written, the timer files are not lost: there never were any.
  const bool is_new = !TimerFiles::exist(store) && io::is_present(store.settings_path());
  const Severity grave = settings.is_enabled && !is_new ? Severity::error : Severity::warning;
  const auto add_timers = [&](Severity severity, const char* code, const TimerCount& some,
                              std::string_view what) {
    if (some.count == 0) return;
    add({severity, code, directory, some.first->at.value,
         fmt::format("{} {}", phrase_timers(timers.history, some), what)},
        rebuild);
  };

  // Units whose records were lost with a part of the log are no fault of their own.
  const bool is_log_damaged = std::any_of(faults_.begin(), faults_.end(), [](const Fault& one) {
    return one.harm != Harm::not_to_log;
  });
  if (is_log_damaged && (timers.is_touched_by_repair || outcome.stray_units > 0)) {
    for (Fault& fault : faults_) fault.remedy.rebuilds_timers |= fault.harm != Harm::not_to_log;
  }
  if (settings.may_use_rocksdb) {
    add({Severity::note, "not-checked", store.root() / "rocksdbstore", std::nullopt,
         "the timers seem to be in RocksDB, and were not checked"});
  }
  if (const auto& obstacle = timers.obstacle) {
    const auto bytes = size_of_all_files(timers.files->log());
    const bool is_conf_wrong = bytes && bytes != settings.file_bytes;
    add({grave, "timer-file", obstacle->file, std::nullopt, "this timer file " + obstacle->problem,
         is_conf_wrong
             ? fmt::format("set mappedFileSizeTimerLog={} in the conf; or, to change the size, {}",
                           *bytes, repair_)
             : ""},
        rebuild);
    return;
  }
  if (survey_.is_live || settings.may_use_rocksdb) return;

  if (!settings.is_enabled) {
    TimerCount waiting;
    for (const TimerRecord& timer : timers.history.records) {
      if (timer.is_to_be_delivered()) waiting.add(timer);
    }
    if (waiting.count > 0) {
      add({Severity::warning, "conf-mismatch", store.settings().conf.path(), std::nullopt,
           fmt::format("timerWheelEnable is not true, so a broker never delivers {}",
                       phrase_timers(timers.history, waiting)),
           "set timerWheelEnable=true in the conf"});
    }
  }

  const std::size_t faults_before = faults_.size();
  if (timers.files->is_read_time_ahead()) {
    add({grave, "timer-file", store.config_path(kTimerFile), std::nullopt,
         "the read time in timercheck is in the future, and no timer before it would fire"},
        rebuild);
    return;
  }
  if (outcome.has_bad_chain) {
    add({grave, "timer-stall", TimerFiles::wheel_path(store), std::nullopt,
         "the timer wheel points to units that the timer log does not have, which can stop all "
         "timers or fire new ones early"},
        rebuild);
  } else if (outcome.stray_units > 0 && !is_log_damaged) {
    add({outcome.may_stall ? grave : Severity::warning, "timer-stall", directory,
         outcome.first_stray.value,
         fmt::format(
             "in the timer log, {} to no timer record{}",
             quantity(outcome.stray_units, "unit points", "units point"),
             outcome.may_stall ? ", which can stop all timers or fire new ones early" : "")},
        rebuild);
  }
  add_timers(grave, "timer-stall", outcome.unusable,
             "would stop all later timers, because the time or the destination is missing");
  add_timers(grave, "timer-lost", outcome.lost, "would never be delivered");
  add_timers(grave, "timer-lost", outcome.mistimed, "would be delivered at the wrong time");
  add_timers(Severity::warning, "timer-too-old", outcome.too_old,
             "would be skipped by a broker that starts now, because it looks back only seven days");
  add_timers(timers.are_files_current ? Severity::note : grave, "timer-repeated", outcome.repeated,
             "would be delivered again, or after cancellation");
  if (outcome.scheduled_again > 0) {
    add({timers.are_files_current ? Severity::note : grave, "timer-repeated",
         store.config_path(kTimerFile), std::nullopt,
         fmt::format("{} would be put on the timer wheel a second time",
                     quantity(outcome.scheduled_again, "older timer"))},
        rebuild);
  }
  const RestartForecast& forecast = restart_.forecast;
  if (const TimerCount& some = outcome.cancelled_with_topic;
      some.count > 0 && settings.is_enabled && !forecast.is_version_assumed &&
      BrokerVersion::parse(forecast.broker_version).since({5, 5, 0}) &&
      !store.settings().conf.flag("appendTopicForTimerDeleteKey").value_or(false)) {
    add({Severity::warning, "timer-repeated", directory, some.first->at.value,
         phrase_timers(timers.history, some) + " would be delivered after cancellation, because "
                                               "this release names timers differently",
         "set appendTopicForTimerDeleteKey=true"});
  }
  if (timers.ends_early && faults_.size() == faults_before) {
    add({Severity::warning, "timer-file", directory, std::nullopt,
         fmt::format("the timer log ends at {}, but timercheck says that it reached {}",
                     outcome.log_end, timers.files->checkpoint().flushed)},
        rebuild);
  }
}

}  // namespace mqstore
