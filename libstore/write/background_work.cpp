#include "libstore/write/background_work.hpp"

#include "libstore/runtime/pipeline.hpp"

namespace mqstore {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kSyncInterval = 500ms;  // The broker's flushIntervalCommitLog.
// Flushing touches every queue in use, so it waits for a pause, but not for ever.
constexpr auto kIdleBeforeFlush = 20ms;
constexpr auto kLongestUnflushed = 1s;

}  // namespace

BackgroundWork::BackgroundWork(const Store& store, LogWriter& log, bool dispatch)
    : log_(log), visible_(log.end()), syncing_to_(visible_) {
  if (dispatch) tail_.emplace(store, visible_);
  syncer_ = start(&BackgroundWork::keep_syncing);
  try {
    if (dispatch) dispatcher_ = start(&BackgroundWork::keep_dispatching);
  } catch (...) {
    stop();  // No destructor will run, and a thread that is not joined ends the process.
    throw;
  }
}

std::thread BackgroundWork::start(void (BackgroundWork::*work)()) {
  return runtime::start_thread([this, work] {
    try {
      (this->*work)();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
      dispatch_changed_.notify_all();
    }
  });
}

bool BackgroundWork::has_much_unsynced() const {
  return log_.end() - syncing_to_ >= io::kBytesWorthSyncingAhead;
}

void BackgroundWork::keep_syncing() {
  std::unique_lock lock(mutex_);
  const auto is_due = [this] { return stopping_ || has_much_unsynced(); };
  for (;;) {
    sync_due_.wait_for(lock, kSyncInterval, is_due);
    if (stopping_) return;
    syncing_to_ = log_.end();
    lock.unlock();
    log_.sync(log_.end());
    lock.lock();
  }
}

void BackgroundWork::keep_dispatching() {
  TailDispatcher& tail = tail_.value();
  const auto has_work = [&] { return stopping_ || log_.end() > tail.position(); };
  std::unique_lock lock(mutex_);
  for (auto flushed_at = Clock::now(); !stopping_;) {
    if (visible_ == tail.position()) {
      dispatch_changed_.wait(lock, has_work);
      flushed_at = Clock::now();
    } else {
      dispatch_changed_.wait_for(lock, kIdleBeforeFlush,
                                 [&] { return has_work() || waiters_ > 0; });
    }
    if (stopping_) return;
    lock.unlock();
    const bool flush = !tail.advance(log_.end()) || Clock::now() - flushed_at > kLongestUnflushed;
    if (flush) tail.flush();
    lock.lock();
    if (flush) {
      visible_ = tail.position();
      flushed_at = Clock::now();
      dispatch_changed_.notify_all();
    }
  }
}

void BackgroundWork::wake() {
  const std::lock_guard lock(mutex_);
  if (has_much_unsynced()) sync_due_.notify_all();
  dispatch_changed_.notify_all();
}

void BackgroundWork::check() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundWork::await_dispatch() {
  if (tail_) {
    const LogOffset end = log_.end();
    std::unique_lock lock(mutex_);
    ++waiters_;
    dispatch_changed_.notify_all();
    dispatch_changed_.wait(lock, [&] { return visible_ >= end || failure_ || stopping_; });
    --waiters_;
  }
  check();
}

void BackgroundWork::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  dispatch_changed_.notify_all();
  sync_due_.notify_all();
  if (dispatcher_.joinable()) dispatcher_.join();
  if (syncer_.joinable()) syncer_.join();
}

void BackgroundWork::finish() {
  stop();
  check();
  if (!tail_) return;
  while (tail_->advance(log_.end())) {
  }
  tail_->sync();
}

}  // namespace mqstore
