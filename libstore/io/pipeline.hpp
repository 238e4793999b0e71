#pragma once

#include <functional>

namespace mqstore::io {

/// Work that is cut into pieces in order, done on several threads, and delivered in that order.
/// Each step gets the number of its thread, so that every thread can reuse buffers of its own.
struct Pipeline {
  /// Claims the next piece; false when there is none. One thread at a time.
  std::function<bool(unsigned thread)> take;
  /// Any number of threads at once.
  std::function<void(unsigned thread)> work;
  /// One thread at a time, in the order of take(). False stops the pipeline.
  std::function<bool(unsigned thread)> deliver;
  /// Optional: follows each deliver() that returned, in the same order and one thread at a time,
  /// while later pieces are being delivered.
  std::function<void(unsigned thread)> conclude;
  /// Optional: called on stopping early, to wake a take() that is blocked.
  std::function<void()> cancel;

  /// Thread 0 is the caller's. An exception is rethrown once all earlier pieces are delivered.
  void run(unsigned threads) const;
};

/// Calls `work` for each number below `count`, in no order. It is for many small jobs that each
/// wait on the file system; a few are done on the caller's thread, in order.
void for_each_in_parallel(std::size_t count, unsigned threads,
                          const std::function<void(std::size_t)>& work);

}  // namespace mqstore::io
