#include <fmt/core.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/verify/diagnosis.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kMostUnreadableFilesShown = 20;

using UnreadablePlaces = std::map<Path, std::vector<io::Extent>>;

/// Whether `path`, something below it, or a directory above it could not be read.
bool is_affected(const Path& path, const UnreadablePlaces& places) {
  const auto next = places.lower_bound(path);
  if (next != places.end() && io::relative_within(next->first, path)) return true;
  for (Path above = path; above.has_relative_path(); above = above.parent_path()) {
    if (places.contains(above)) return true;
  }
  return false;
}

/// What could not be read was taken as zeros or as absent, and that may be all that the fault saw.
bool may_follow_from(const Fault& fault, const UnreadablePlaces& places, const Store& store) {
  if (fault.harm != Fault::Harm::not_to_log || fault.finding.severity == Severity::note)
    return false;
  if (fault.remedy.rebuilds_timers) {
    return is_affected(TimerFiles::log_directory(store), places) ||
           is_affected(TimerFiles::wheel_path(store), places) ||
           is_affected(store.config_path(kTimerFile), places);
  }
  const auto& queues = fault.remedy.rebuild_queues;
  if (queues.empty()) return is_affected(fault.finding.file, places);
  return std::all_of(queues.begin(), queues.end(), [&](const QueueVerdict* queue) {
    return is_affected(queue_directory(store.queue_root(queue->kind()), queue->key()), places);
  });
}

}  // namespace

void Diagnosis::check_read_errors() {
  const Store& store = survey_.store;
  if (!store.has_read_errors()) return;
  const UnreadablePlaces places = store.read_errors()->all();
  std::erase_if(faults_, [&](const Fault& one) { return may_follow_from(one, places, store); });

  std::size_t shown = 0;
  for (const auto& place : places) {
    const std::string bytes = io::describe(place.second);
    const auto of_log = std::find_if(faults_.begin(), faults_.end(), [&](const Fault& one) {
      return one.finding.code == "read-error" && one.finding.file == place.first;
    });
    if (of_log != faults_.end()) {
      of_log->finding.message += "; in this file, at " + bytes;
    } else if (++shown <= kMostUnreadableFilesShown) {
      add({Severity::error, "read-error", place.first, place.second.front().begin,
           fmt::format("the disk fails to read {}, so it was not checked", bytes)},
          {}, Harm::to_log);
    }
  }
  if (shown > kMostUnreadableFilesShown) {
    faults_.back().finding.message +=
        fmt::format("; {} more files fail too", shown - kMostUnreadableFilesShown);
  }
  for (Fault& fault : faults_) {
    if (fault.finding.code != "read-error") continue;
    fault.finding.fix =
        "verify again if the error may be temporary; otherwise rescue the store to another disk "
        "with " +
        command("repair", "--output DIR");
  }
  const bool is_version_assumed = restart_.forecast.is_version_assumed;
  restart_.forecast = {restart_.forecast.broker_version, false,
                       fmt::format("the disk fails to read {}, and a broker may fail there too",
                                   printable(places.begin()->first.native()))};
  restart_.forecast.is_version_assumed = is_version_assumed;
}

}  // namespace mqstore
