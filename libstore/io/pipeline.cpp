#include "libstore/io/pipeline.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace mqstore::io {
namespace {

/// Lets threads through one at a time, in the order of their tickets, until one of them closes it.
class Turnstile {
 public:
  /// Runs `step` in its turn, unless closed by then. Closes if it returns false or throws.
  template <typename Step>
  void pass(std::uint64_t ticket, Step step) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || turn_ == ticket; });
    if (closed_) return;
    try {
      closed_ = !step();
    } catch (...) {
      failure_ = std::current_exception();
      closed_ = true;
    }
    ++turn_;
    lock.unlock();
    changed_.notify_all();
  }

  [[nodiscard]] bool is_closed() const { return closed_; }
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t turn_ = 0;
  std::atomic<bool> closed_ = false;
  std::exception_ptr failure_;
};

class Run {
 public:
  explicit Run(const Pipeline& steps) : steps_(steps) {}

  void serve(unsigned thread) {
    while (!has_stopped()) {
      std::uint64_t ticket = 0;
      std::exception_ptr failure;
      try {
        if (!take(thread, ticket)) return;
        steps_.work(thread);
      } catch (...) {
        failure = std::current_exception();
      }
      hand_over(thread, ticket, failure);
    }
    if (steps_.cancel) steps_.cancel();
  }

  void rethrow() const {
    concluding_.rethrow();  // It is of an earlier piece than any failure to deliver.
    delivering_.rethrow();
  }

 private:
  [[nodiscard]] bool has_stopped() const {
    return delivering_.is_closed() || concluding_.is_closed();
  }

  bool take(unsigned thread, std::uint64_t& ticket) {
    const std::lock_guard lock(taking_);
    if (exhausted_ || has_stopped()) return false;
    ticket = next_ticket_++;
    exhausted_ = true;  // Stays so if take() throws.
    exhausted_ = !steps_.take(thread);
    return !exhausted_;
  }

  void hand_over(unsigned thread, std::uint64_t ticket, const std::exception_ptr& failure) {
    bool was_delivered = false;
    delivering_.pass(ticket, [&] {
      if (failure) std::rethrow_exception(failure);
      if (concluding_.is_closed()) return false;
      const bool go_on = steps_.deliver(thread);
      was_delivered = true;
      return go_on;
    });
    if (!was_delivered || !steps_.conclude) return;
    concluding_.pass(ticket, [&] {
      steps_.conclude(thread);
      return true;
    });
  }

  const Pipeline& steps_;
  std::mutex taking_;
  std::uint64_t next_ticket_ = 0;
  bool exhausted_ = false;
  Turnstile delivering_, concluding_;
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

void for_each_in_parallel(std::size_t count, unsigned threads,
                          const std::function<void(std::size_t)>& work) {
  constexpr std::size_t kJobsInPiece = 256;
  std::vector<std::size_t> firsts(count > kJobsInPiece ? threads : 1);
  std::size_t unclaimed = 0;
  Pipeline pipeline;
  pipeline.take = [&](unsigned thread) {
    firsts[thread] = std::exchange(unclaimed, unclaimed + kJobsInPiece);
    return firsts[thread] < count;
  };
  pipeline.work = [&](unsigned thread) {
    const std::size_t end = std::min(firsts[thread] + kJobsInPiece, count);
    for (std::size_t job = firsts[thread]; job < end; ++job) work(job);
  };
  pipeline.deliver = [](unsigned) { return true; };
  pipeline.run(static_cast<unsigned>(firsts.size()));
}

}  // namespace mqstore::io
