#include "libstore/io/file.hpp"
#include "libstore/timer/timer_rebuild.hpp"
#include "libstore/timer/timer_recovery.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {
namespace {

constexpr Timestamp kNow = 1'798'320'000'000;
constexpr std::int64_t kSlotsInInput = 4, kTimers = 8, kTimerBytes = 100;

std::string take(std::string_view& input, std::size_t count) {
  std::string bytes(input.substr(0, count));
  input.remove_prefix(bytes.size());
  bytes.resize(count);
  return bytes;
}

/// Some are overdue, some wait and some must be rolled. Every third has been delivered.
TimerHistory some_timers() {
  TimerHistory history;
  history.topics = {"t"};
  for (std::int64_t i = 0; i < kTimers; ++i) {
    using State = TimerRecord::State;
    history.records.push_back({.at = {i * kTimerBytes},
                               .queue_offset = {i},
                               .due = kNow + (i - 3) * 86'400'000,
                               .bytes = kTimerBytes,
                               .state = i % 3 == 1 ? State::delivered : State::waiting});
  }
  return history;
}

}  // namespace

/// The input as timercheck, a few slots of the wheel, and two files of the timer log.
void test_one(std::string_view input) {
  const Store store(store_root(), {});
  const Path directory = TimerFiles::log_directory(store), wheel = TimerFiles::wheel_path(store);
  const auto remove_files = [&] {
    std::filesystem::remove_all(directory);
    std::filesystem::remove(wheel);
  };
  remove_files();
  const std::string saved = take(input, TimerCheckpoint::kBytes);
  require(TimerCheckpoint::decode(saved.data()).encode().starts_with(saved),
          "a checkpoint survives writing");
  put_file("config/timercheck", saved);
  io::File wheel_file = io::File::open_for_writing(wheel);
  wheel_file.resize(TimerSlot::kWheelBytes);
  for (std::int64_t i = 0; i < kSlotsInInput; ++i) {
    const TimerSlot slot = TimerSlot::decode(take(input, TimerSlot::kBytes).data());
    if (slot.tick >= 0) wheel_file.write_at(slot.position(), slot.encode());
  }
  const std::string_view first = input.substr(0, kKiB);
  put_file("timerlog/" + io::FileChain::name_for(0), first);
  put_file("timerlog/" + io::FileChain::name_for(kKiB), input.substr(first.size(), kKiB));

  const CommitLog log(store);
  const TimerHistory history = some_timers();
  const LogRange known{{0}, {kTimers * kTimerBytes}};
  const TimerFiles found(store);
  (void)found.find_obstacle();
  (void)predict_timers(found, history, log, known, kNow);

  const TimerRebuild rebuild(found, history, kNow);
  ConfigTexts texts;
  rebuild.add_config(texts, {kTimers});
  remove_files();
  rebuild.write(directory, wheel);
  put_file("config/timercheck", texts.at("timercheck").value());
  const TimerFiles rebuilt(store);
  const TimerOutcome outcome = predict_timers(rebuilt, history, log, known, kNow);
  require(outcome.lost.count + outcome.too_old.count + outcome.repeated.count +
                      outcome.mistimed.count + outcome.stray_units ==
                  0 &&
              !outcome.has_bad_chain,
          "after a rebuild each waiting timer fires once, whatever the old files held");
}

}  // namespace mqstore::fuzz
