#include "libstore/timer/timer_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "formats/text.hpp"
#include "libstore/config/config_file.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/config/other_databases.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

constexpr std::array<std::int64_t, 4> kPrecisionsMs{1000, 500, 200, 100};
constexpr std::int64_t kTimerPageBytes = 4 * kKiB, kClockSkewMs = 60'000, kNsInMs = 1'000'000;
constexpr std::size_t kMostTimerFilesMapped = 16;

void confirm_read(const io::MappedFile& file, io::Extent range, const Store& store) {
  if (!file.has_faulted() || file.end_of_unreadable(range) == 0) return;
  if (store.read_errors() == nullptr) return file.confirm(range);
  store.read_errors()->note(file.file().path(), range);
}

}  // namespace

Timestamp assumed_start_time() {
  const char* text = std::getenv("MQSTORE_NOW");  // NOLINT(concurrency-mt-unsafe)
  const Timestamp given = parse_decimal(text != nullptr ? text : "").value_or(0);
  return given > 0 && given < INT64_MAX / 4 ? given : runtime::now();
}

bool TimerFiles::exist(const Store& store) {
  return io::status_of(log_directory(store), store.read_errors()) ||
         io::status_of(wheel_path(store), store.read_errors()) ||
         io::status_of(store.config_path(kTimerFile), store.read_errors());
}

std::map<std::int64_t, Path> TimerFiles::snapshots(const Store& store) {
  std::map<std::int64_t, Path> found;
  for (const io::DirectoryEntry& file : io::list_directory(store.root(), store.read_errors())) {
    if (const auto position = timer_snapshot_position(file.name)) {
      found[*position] = store.root() / file.name;
    }
  }
  return found;
}

TimerFiles::TimerFiles(const Store& store) : store_(store), wheel_(wheel_path(store)) {
  if (const auto file = io::status_of(store.config_path(kTimerFile), store.read_errors())) {
    checkpoint_ = read_timer_checkpoint(store);
    const Timestamp saved = file->modified_ns;
    is_read_time_ahead_ =
        checkpoint_.read_time > std::max(assumed_start_time(), saved / kNsInMs) + kClockSkewMs;
  }
  find_file_bytes();

  const BrokerConf& conf = store.settings().conf;
  const bool has_conf = !store.options().broker_conf.empty();
  if (conf.flag("timerWheelSnapshotFlush").value_or(!has_conf) && !store.is_bare_log()) {
    if (const auto all = snapshots(store); !all.empty()) {
      wheel_ = all.rbegin()->second;
      if (all.rbegin()->first > 0) checkpoint_.flushed = all.rbegin()->first;
    }
  }
  if (const std::int32_t given = conf.int32("timerPrecisionMs").value_or(0); given > 0) {
    settings_.precision_ms = given;
  } else if (!has_conf) {
    settings_.precision_ms = likeliest_precision();
  }
  if (const auto given = conf.int32("timerRollWindowSlot")) {
    const std::int64_t most = TimerSlot::kSlotsBack - TimerSlot::kBlankSlots;
    settings_.roll_window_slots = *given < 2 || *given > most ? most : *given;
  }
  settings_.is_enabled = conf.flag("timerWheelEnable").value_or(true);
  settings_.may_use_rocksdb =
      conf.flag("timerRocksDBEnable").value_or(!has_conf && uses_rocksdbstore(store));
}

void TimerFiles::find_file_bytes() {
  constexpr std::int64_t kLeastBytes = TimerUnit::kBytes + TimerUnit::kBlankBytes;
  const std::int32_t given = store_.settings().conf.int32("mappedFileSizeTimerLog").value_or(0);
  if (given >= kLeastBytes) settings_.file_bytes = given;
  log_ = io::FileChain({log_directory(store_)}, settings_.file_bytes, 1, store_.read_errors());
  if (given >= kLeastBytes || !store_.options().broker_conf.empty()) return;

  // A single file may have been cut short. Nobody chooses a size of no whole number of KiB or
  // units.
  const auto& files = log_.members();
  const std::int64_t bytes = log_.file_bytes();
  const bool is_whole = files.size() == 1 && files[0].size == bytes &&
                        (bytes % kKiB == 0 || bytes % TimerUnit::kBytes == 0) &&
                        (checkpoint_.flushed <= files[0].start + bytes ||
                         unit_at(files[0].start + (bytes - TimerUnit::kBlankBytes) /
                                                      TimerUnit::kBytes * TimerUnit::kBytes)
                                 .value_or(TimerUnit{})
                                 .bytes != TimerUnit::kBytes);
  settings_.is_file_size_assumed = bytes < kLeastBytes || (files.size() < 2 && !is_whole);
  if (!settings_.is_file_size_assumed) settings_.file_bytes = bytes;
}

/// A slot holds its time divided by the precision, and the read time is a multiple of that.
std::int64_t TimerFiles::likeliest_precision() const {
  const auto now = static_cast<double>(assumed_start_time());
  std::int64_t found = 0;
  for_each_slot([&](const TimerSlot& slot) {
    for (const std::int64_t precision : kPrecisionsMs) {
      const double ratio = static_cast<double>(slot.tick) * static_cast<double>(precision) / now;
      if (ratio > 0.75 && ratio < 1.33) found = precision;
    }
    return found == 0;
  });
  for (const std::int64_t precision : kPrecisionsMs) {
    if (found == 0 && !is_read_time_ahead_ && checkpoint_.read_time % precision == 0) {
      found = precision;
    }
  }
  return found != 0 ? found : kPrecisionsMs[0];
}

std::optional<TimerFiles::Obstacle> TimerFiles::find_obstacle() const {
  const auto wheel = io::status_of(wheel_, store_.read_errors());
  if (wheel &&
      (wheel->is_directory || (wheel->size != 0 && wheel->size != TimerSlot::kWheelBytes))) {
    return Obstacle{wheel_,
                    fmt::format("has {} bytes, not {}", wheel->size, TimerSlot::kWheelBytes)};
  }
  const auto files = io::list_directory(log_directory(store_), store_.read_errors());
  for (const io::DirectoryEntry& file : files) {
    if (file.is_directory || (file.size == 0 && &file == &files.back())) continue;
    const Path path = log_directory(store_) / file.name;
    if (!parse_decimal(file.name)) return Obstacle{path, "does not belong there"};
    if (file.size == settings_.file_bytes) continue;
    return Obstacle{path, fmt::format("has {} bytes, but mappedFileSizeTimerLog is {}{}", file.size,
                                      settings_.is_file_size_assumed ? "assumed to be " : "",
                                      settings_.file_bytes)};
  }
  return std::nullopt;
}

std::optional<TimerUnit> TimerFiles::unit_at(std::int64_t position) const {
  const io::FileChain::Member* member = log_.at(position);
  if (member == nullptr || member->size == 0) return std::nullopt;
  if (!mapped_.contains(member->start)) {
    auto file = io::File::open_if_present(log_.path_of(*member), store_.read_errors());
    if (!file) return std::nullopt;
    if (mapped_.size() == kMostTimerFilesMapped) mapped_.clear();
    mapped_[member->start] = std::make_unique<io::MappedFile>(std::move(*file));
  }
  const io::MappedFile& file = *mapped_[member->start];
  const std::int64_t within = position - member->start;
  std::array<char, TimerUnit::kBytes> bytes{};
  if (within < std::ssize(file.bytes())) file.bytes().copy(bytes.data(), bytes.size(), within);
  confirm_read(file, {within, within + TimerUnit::kBytes}, store_);
  return TimerUnit::decode(bytes.data());
}

std::int64_t TimerFiles::for_each_unit(
    const io::FileChain::Member& file,
    const std::function<void(std::int64_t, const TimerUnit&)>& visit) const {
  std::int64_t at = file.start;
  for (; at + TimerUnit::kBytes <= file.start + std::min(file.size, log_.file_bytes());
       at += TimerUnit::kBytes) {
    const auto unit = unit_at(at);
    if (!unit || !unit->is_valid()) break;
    visit(at, *unit);
  }
  return at;
}

void TimerFiles::for_each_slot(const std::function<bool(const TimerSlot&)>& visit) const {
  const auto status = io::status_of(wheel_, store_.read_errors());
  if (!status || status->is_directory || status->size != TimerSlot::kWheelBytes) return;
  auto file = io::File::open_if_present(wheel_, store_.read_errors());
  if (!file) return;
  const io::MappedFile wheel(std::move(*file));
  const std::int64_t size = std::ssize(wheel.bytes()) / kTimerPageBytes * kTimerPageBytes;
  for (std::int64_t page = 0; page < size;) {
    const auto content = wheel.next_content(page);
    if (!content) return;
    page = content->begin - content->begin % kTimerPageBytes;
    for (; page < std::min(content->end, size); page += kTimerPageBytes) {
      const bool is_empty = all_zero(wheel.bytes().substr(page, kTimerPageBytes));
      confirm_read(wheel, {page, page + kTimerPageBytes}, store_);
      if (is_empty) continue;
      for (std::int64_t at = page; at < page + kTimerPageBytes; at += TimerSlot::kBytes) {
        const TimerSlot slot = TimerSlot::decode(&wheel.bytes()[at]);
        if (slot.tick > 0 && slot.position() == at && !visit(slot)) return;
      }
    }
  }
}

}  // namespace mqstore
