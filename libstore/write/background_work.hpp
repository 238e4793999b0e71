#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "libstore/dispatch/tail_dispatcher.hpp"
#include "libstore/log/log_writer.hpp"

namespace mqstore {

/// The threads beside a writer: one syncs the log every half second, or sooner if much is written,
/// and one dispatches.
class BackgroundWork {
 public:
  BackgroundWork(const Store& store, LogWriter& log, bool dispatch);
  ~BackgroundWork() { stop(); }

  /// Tells that the log has grown.
  void wake();
  /// Throws whatever has stopped a thread.
  void check() const;
  /// Returns once readers can see the queue and index entries for all that is in the log now.
  void await_dispatch();
  /// Ends the threads, then finishes dispatch and makes it durable.
  void finish();
  void stop();

 private:
  /// What the thread throws is kept for check().
  std::thread start(void (BackgroundWork::*work)());
  [[nodiscard]] bool has_much_unsynced() const;
  void keep_syncing();
  void keep_dispatching();

  LogWriter& log_;
  std::optional<TailDispatcher> tail_;

  mutable std::mutex mutex_;
  std::condition_variable dispatch_changed_, sync_due_;
  LogOffset visible_, syncing_to_;
  int waiters_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread syncer_, dispatcher_;
};

}  // namespace mqstore
