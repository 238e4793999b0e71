#include "libstore/runtime/pipeline.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include "formats/failure.hpp"
#include "formats/invariant.hpp"

namespace mqstore::runtime {
namespace {

/// Each thread takes whichever step is due, the later steps first.
class Run {
 public:
  Run(const Pipeline& steps, unsigned lanes)
      : steps_(steps), lanes_(lanes), later_(steps.later_steps.size()) {
    while (lanes > 0) free_.push_back(--lanes);
  }

  void run_steps() {
    for (Lock lock(mutex_);;) {
      const auto due = std::find_if(later_.rbegin(), later_.rend(), [](const LaterStep& step) {
        return !step.is_running && !step.waiting.empty();
      });
      if (due != later_.rend()) {
        take_later_step(lock, later_.rend() - due - 1);
      } else if (!is_delivering_ && !is_stopped_ && !taken_.empty() &&
                 lanes_[taken_.front()].is_worked) {
        deliver(lock);
      } else if (is_stopped_ || is_exhausted_) {
        break;  // Whatever is under way has a thread, which will go on with it.
      } else if (!is_taking_ && !free_.empty()) {
        take_and_work(lock);
      } else {
        changed_.wait(lock);
      }
    }
    changed_.notify_all();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;
  struct Lane {
    bool is_worked = false;
    std::exception_ptr failure;
  };
  struct LaterStep {
    std::deque<unsigned> waiting;
    bool is_running = false;
    bool is_closed = false;  ///< A piece has failed here or further on, so later ones are dropped.
  };

  /// Returns what the step threw.
  template <typename Step>
  std::exception_ptr run_unlocked(Lock& lock, Step step) {
    lock.unlock();
    changed_.notify_all();
    std::exception_ptr failure;
    try {
      step();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    return failure;
  }

  void take_and_work(Lock& lock) {
    const unsigned lane = free_.back();
    free_.pop_back();
    lanes_[lane].is_worked = false;
    is_taking_ = true;
    bool has_piece = false;
    std::exception_ptr failure = run_unlocked(lock, [&] { has_piece = steps_.take(lane); });
    is_taking_ = false;
    is_exhausted_ = !has_piece;
    if (has_piece || failure) taken_.push_back(lane);
    if (has_piece && !is_stopped_) failure = run_unlocked(lock, [&] { steps_.work(lane); });
    lanes_[lane] = {true, failure};
  }

  void deliver(Lock& lock) {
    const unsigned lane = taken_.front();
    taken_.pop_front();
    std::exception_ptr failure = lanes_[lane].failure;
    bool goes_on = false;
    is_delivering_ = true;
    if (!failure) failure = run_unlocked(lock, [&] { goes_on = steps_.deliver(lane); });
    is_delivering_ = false;
    if (failure_) return;  // An earlier piece has failed in a later step.
    if (!failure) pass_to(0, lane);
    if (!goes_on) stop(failure);
  }

  void pass_to(std::size_t step, unsigned lane) {
    (step < later_.size() ? later_[step].waiting : free_).push_back(lane);
  }

  void take_later_step(Lock& lock, std::size_t number) {
    LaterStep& step = later_[number];
    const unsigned lane = step.waiting.front();
    step.waiting.pop_front();
    step.is_running = true;
    const std::exception_ptr failure =
        run_unlocked(lock, [&] { steps_.later_steps[number](lane); });
    step.is_running = false;
    if (step.is_closed) return;
    if (!failure) return pass_to(number + 1, lane);
    for (std::size_t earlier = 0; earlier <= number; ++earlier) {
      later_[earlier].waiting.clear();
      later_[earlier].is_closed = true;
    }
    stop(failure);
  }

  void stop(const std::exception_ptr& failure) {
    is_stopped_ = true;
    failure_ = failure;
    if (steps_.cancel) steps_.cancel();
  }

  const Pipeline& steps_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Lane> lanes_;
  /// The last to be freed is the first to be used again, while its buffers are in the cache.
  std::deque<unsigned> free_, taken_;
  std::vector<LaterStep> later_;
  bool is_taking_ = false, is_delivering_ = false;
  bool is_exhausted_ = false, is_stopped_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void Pipeline::run(unsigned threads) const {
  assert_that(threads > 0 && take && work && deliver, "a pipeline has threads and steps");
  Run run(*this, lanes_for(threads));
  std::vector<std::jthread> others;
  try {
    while (others.size() + 1 < threads) others.emplace_back([&run] { run.run_steps(); });
  } catch (const std::system_error&) {  // The threads that did start do all the work.
  }
  run.run_steps();
  others.clear();
  run.rethrow();
}

std::thread start_thread(std::function<void()> work) try {
  return std::thread(std::move(work));
} catch (const std::system_error& error) {
  fail(ErrorKind::io, "cannot start a thread: {}; raise the limit on processes or memory",
       error.code().message());
}

void for_each_in_parallel(std::size_t count, unsigned threads,
                          const std::function<void(std::size_t)>& work) {
  constexpr std::size_t kJobsInPiece = 256;
  if (count <= kJobsInPiece) threads = 1;
  std::vector<std::size_t> firsts(Pipeline::lanes_for(threads));
  std::size_t unclaimed = 0;
  Pipeline pipeline;
  pipeline.take = [&](unsigned lane) {
    firsts[lane] = std::exchange(unclaimed, unclaimed + kJobsInPiece);
    return firsts[lane] < count;
  };
  pipeline.work = [&](unsigned lane) {
    const std::size_t end = std::min(firsts[lane] + kJobsInPiece, count);
    for (std::size_t job = firsts[lane]; job < end; ++job) work(job);
  };
  pipeline.deliver = [](unsigned) { return true; };
  pipeline.run(threads);
}

}  // namespace mqstore::runtime
