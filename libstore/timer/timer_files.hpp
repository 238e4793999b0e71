#pragma once

#include <functional>
#include <map>
#include <memory>

#include "formats/timer_layout.hpp"
#include "libstore/io/file_chain.hpp"
#include "libstore/io/mapped_file.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

inline constexpr std::string_view kTimerMetricsFile = "timermetrics";

/// How the store's broker keeps timers: by its conf, or without one, by what the files show.
struct TimerSettings {
  std::int64_t precision_ms = 1000;
  std::int64_t roll_window_slots = std::int64_t{2} * 24 * 3600;
  std::int64_t file_bytes = 100 * kMiB;  ///< Of the timer log.
  bool is_file_size_assumed = false;     ///< Neither a conf nor a sound file tells it.
  bool is_enabled = true;
  bool may_use_rocksdb = false;
};

/// The moment at which a broker is taken to start: MQSTORE_NOW, or else the clock's.
[[nodiscard]] Timestamp assumed_start_time();

/// timerlog/, timerwheel and config/timercheck, whatever state they are in. Never writes. What is
/// absent reads as zeros, as it does for a broker. For one thread; `store` must outlive it.
class TimerFiles {
 public:
  explicit TimerFiles(const Store& store);

  [[nodiscard]] static Path log_directory(const Store& store) { return store.root() / "timerlog"; }
  [[nodiscard]] static Path wheel_path(const Store& store) { return store.root() / "timerwheel"; }
  /// The files timerwheel.POSITION of timerWheelSnapshotFlush, by their position in the timer log.
  [[nodiscard]] static std::map<std::int64_t, Path> snapshots(const Store& store);
  /// Whether a broker with a timer wheel has run on the store.
  [[nodiscard]] static bool exist(const Store& store);
  /// In a store that only mqstore has written, they are not lost: there never were any.
  [[nodiscard]] static bool were_never_made(const Store& store);

  [[nodiscard]] const TimerSettings& settings() const { return settings_; }
  [[nodiscard]] const TimerCheckpoint& checkpoint() const { return checkpoint_; }
  /// A read time that lies in the future says nothing about what has fired.
  [[nodiscard]] bool is_read_time_ahead() const { return is_read_time_ahead_; }
  [[nodiscard]] const io::FileChain& log() const { return log_; }

  struct Obstacle {
    Path file;
    std::string problem;  ///< Follows the file's name in a sentence.
  };
  /// The first file that keeps a broker from loading.
  [[nodiscard]] std::optional<Obstacle> find_obstacle() const;

  /// Nothing if no file has that position.
  [[nodiscard]] std::optional<TimerUnit> unit_at(std::int64_t position) const;
  /// Visits (position, unit) in one file, up to its blank. Returns where that or an invalid unit
  /// is.
  std::int64_t for_each_unit(
      const io::FileChain::Member& file,
      const std::function<void(std::int64_t, const TimerUnit&)>& visit) const;
  /// Visits the slots that lie where their time belongs, until `visit` returns false.
  void for_each_slot(const std::function<bool(const TimerSlot&)>& visit) const;

 private:
  void find_file_bytes();
  [[nodiscard]] std::int64_t likeliest_precision() const;

  const Store& store_;
  Path wheel_;  ///< The one that a broker loads.
  TimerSettings settings_;
  TimerCheckpoint checkpoint_;
  bool is_read_time_ahead_ = false;
  io::FileChain log_;
  mutable std::map<std::int64_t, std::unique_ptr<io::MappedFile>> mapped_;
};

}  // namespace mqstore
