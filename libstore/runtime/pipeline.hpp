#pragma once

#include <functional>
#include <thread>
#include <vector>

namespace mqstore::runtime {

/// Work that is cut into pieces in order, done on several threads, and delivered in that order.
/// A piece keeps one lane through all its steps, so a lane's buffers can be reused. There are more
/// lanes than threads: a thread whose piece must wait its turn goes on to another.
struct Pipeline {
  /// Claims the next piece; false when there is none. One thread at a time.
  std::function<bool(unsigned lane)> take;
  /// Any number of threads at once.
  std::function<void(unsigned lane)> work;
  /// One thread at a time, in the order of take(). False stops the pipeline.
  std::function<bool(unsigned lane)> deliver;
  /// A piece whose deliver() has returned goes through these in turn. Each takes one piece at a
  /// time, in the same order, while other threads take later pieces through the earlier steps.
  std::vector<std::function<void(unsigned lane)>> later_steps;
  /// Optional: called on stopping early, to wake a take() that is blocked.
  std::function<void()> cancel;

  [[nodiscard]] static unsigned lanes_for(unsigned threads) {
    return threads == 1 ? 1 : 2 * threads;
  }

  /// The caller's is one of the threads, and is enough if no other can start. An exception is
  /// rethrown once all earlier pieces are delivered.
  void run(unsigned threads) const;
};

/// Throws an io Error if the system has no thread to give.
[[nodiscard]] std::thread start_thread(std::function<void()> work);

/// Calls `work` for each number below `count`, in no order. It is for many small jobs that each
/// wait on the file system; a few are done on the caller's thread, in order.
void for_each_in_parallel(std::size_t count, unsigned threads,
                          const std::function<void(std::size_t)>& work);

}  // namespace mqstore::runtime
