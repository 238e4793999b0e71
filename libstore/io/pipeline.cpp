#include "libstore/io/pipeline.hpp"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace mqstore::io {
namespace {

class Run {
 public:
  explicit Run(const Pipeline& steps) : steps_(steps) {}

  void serve(unsigned thread) {
    for (;;) {
      std::uint64_t ticket = 0;
      std::exception_ptr failure;
      try {
        if (!take(thread, ticket)) return;
        steps_.work(thread);
      } catch (...) {
        failure = std::current_exception();
      }
      if (!deliver(thread, ticket, failure)) return;
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool take(unsigned thread, std::uint64_t& ticket) {
    const std::lock_guard lock(taking_);
    if (exhausted_ || stopped_) return false;
    ticket = next_ticket_++;
    exhausted_ = true;  // Stays so if take() throws.
    exhausted_ = !steps_.take(thread);
    return !exhausted_;
  }

  bool deliver(unsigned thread, std::uint64_t ticket, std::exception_ptr failure) {
    std::unique_lock lock(delivering_);
    turn_changed_.wait(lock, [&] { return stopped_ || turn_ == ticket; });
    if (stopped_) return false;
    bool go_on = false;
    try {
      if (!failure) go_on = steps_.deliver(thread);
    } catch (...) {
      failure = std::current_exception();
    }
    failure_ = failure;
    stopped_ = !go_on;
    ++turn_;
    lock.unlock();
    turn_changed_.notify_all();
    if (!go_on && steps_.cancel) steps_.cancel();
    return go_on;
  }

  const Pipeline& steps_;
  std::mutex taking_, delivering_;
  std::condition_variable turn_changed_;
  std::uint64_t next_ticket_ = 0, turn_ = 0;
  bool exhausted_ = false;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void Pipeline::run(unsigned threads) const {
  Run run(*this);
  {
    std::vector<std::jthread> helpers;
    for (unsigned thread = 1; thread < threads; ++thread) {
      helpers.emplace_back([&run, thread] { run.serve(thread); });
    }
    run.serve(0);
  }
  run.rethrow();
}

}  // namespace mqstore::io
