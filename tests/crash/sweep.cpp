#include "tests/crash/sweep.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <set>

#include "tests/crash/disk.hpp"
#include "tests/support/scratch.hpp"

namespace mqstore::crash {
namespace {

using io::Step;

constexpr std::array kStepNames{"create", "mkdir",  "resize",    "write", "chown",
                                "rename", "remove", "fdatasync", "fsync", "syncfs"};

/// How much of each sweep is run.
struct Effort {
  int rounds = 1;
  bool is_exhaustive = false;
  Effort() {
    if (const char* asked = std::getenv("MQSTORE_CRASH_ROUNDS")) {
      rounds = std::stoi(asked);
      is_exhaustive = true;
    }
  }
};

/// Has the seam call `observer`, one step at a time, for as long as this lives.
struct Observing {
  explicit Observing(const io::StepObserver& observer) {
    io::set_step_observer([observer](Step step, const Path& path, const Path& other) {
      const std::lock_guard lock(Site::mutex);
      return observer(step, path, other);
    });
  }
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;
  ~Observing() { io::set_step_observer({}); }
};

bool needs_space(Step step) {
  return step == Step::create_file || step == Step::create_directory || step == Step::write;
}

/// Whether the action succeeded. It may fail only with an io Error.
bool succeeds(const Action& action, Site& site) {
  try {
    action(site);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::io) throw;
    return false;
  }
}

/// Writers must leave a hole alone, and name the command that repairs it.
void repair_hole(Site& site) {
  try {
    site.append({});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    return site.repair();
  }
  throw Breach("a writer took on a log with a hole");
}

/// What one crash left, and what had been promised by then.
struct Crash {
  std::string how;
  Image image;
  Ledger ledger;
  bool is_power_cut = false;
};

class Sweep {
 public:
  explicit Sweep(const Job& job)
      : job_(job), root_(canonical(scratch_.path()) / "disk"), prepared_(root_ / "data/store") {
    create_directory(root_);
    job.prepare(prepared_);
    image_ = read_image(root_);
  }

  /// Turns whatever `sweep` throws into the report of a breach.
  std::string report(const std::function<void()>& sweep) {
    try {
      for (int round = 0; round < effort_.rounds; ++round) {
        random_.seed(round);
        sweep();
      }
      return {};
    } catch (const std::exception& error) {
      return fmt::format("{}: {}", doing_, error.what());
    }
  }

  void crash_everywhere() {
    std::vector<Crash> crashes;
    Site site = start();
    Disk disk(root_);
    const auto crash_now = [&](const std::string& when) {
      disk.settle();
      crashes.push_back({"kill " + when, disk.after_kill(), site.ledger});
      for (int i = 0; i < job_.power_cuts; ++i) crashes.push_back(power_cut(disk, site, when, i));
    };
    site.on_promise = [&] { crash_now("after an acknowledgement"); };
    int steps = 0;
    doing_ = "without a crash";
    run_observed(site, disk, [&](Step step, const Path& path) {
      ++steps;
      if (is_sampled(1) || job_.always_tried.matches(step, path))
        crash_now("before " + describe(steps, step, path));
      return 0;
    });
    if (steps == 0) throw Breach("the job changes nothing");
    check_durable(disk, site, "after success");

    for (const Crash& crash : crashes) {
      if (seen_.emplace(digest(crash.image), crash.ledger.size()).second) carry_on_after(crash);
    }
  }

  void fail_everywhere(Fault fault) {
    std::vector<int> chosen;
    int steps = 0;
    Site site = start();
    Disk disk(root_);
    run_observed(site, disk, [&](Step step, const Path& path) {
      ++steps;
      if (fault == Fault::full_disk && !needs_space(step)) return 0;
      // A kill differs from an error only in what the job would do next.
      const bool is_chosen = fault == Fault::kill
                                 ? is_sampled(4)
                                 : is_sampled(1) || job_.always_tried.matches(step, path);
      if (is_chosen) chosen.push_back(steps);
      return 0;
    });
    for (const int step : chosen) fail_at(step, fault);
  }

 private:
  using Interference = std::function<int(Step, const Path&)>;

  [[nodiscard]] bool starts_damaged() const { return !job_.ways_to_repair.empty(); }
  bool is_sampled(int rarity) {
    return effort_.is_exhaustive || random_() % (MQSTORE_CRASH_STRIDE * rarity * job_.rarity) == 0;
  }

  [[nodiscard]] std::string describe(int number, Step step, const Path& path) const {
    return fmt::format("step {} ({} {})", number, kStepNames.at(static_cast<std::size_t>(step)),
                       path.lexically_relative(prepared_.store).native());
  }

  Site start() {
    restore(image_, root_);
    return prepared_;
  }

  /// Runs the job on the disk. `interfere` may give a step an errno.
  bool run_observed(Site& site, Disk& disk, const Interference& interfere) {
    bool was_hindered = false;
    const Observing observing([&](Step step, const Path& path, const Path& other) {
      if (job_.across_devices.matches(step, path)) return EXDEV;
      disk.settle();
      const int error = interfere(step, path);
      was_hindered |= error != 0;
      if (error == 0 && !job_.dropped_syncs.matches(step, path)) disk.apply(step, path, other);
      return error;
    });
    const bool succeeded = succeeds(job_.run, site);
    disk.settle_all();
    if (!succeeded && !was_hindered) throw Breach("it failed although no step did");
    if (digest(disk.after_kill()) != digest(read_image(root_)))
      throw Breach("a change bypassed the seam");
    return succeeded;
  }

  /// The first of a series loses all that is not synced.
  Crash power_cut(const Disk& disk, const Site& site, const std::string& when, int serial) {
    constexpr std::array kChances{0.0, 0.3, 0.5, 0.5, 0.7, 1.0};
    const auto chance = [&] { return serial == 0 ? 0 : kChances[random_() % kChances.size()]; };
    const double names = chance(), sectors = chance();
    Crash crash{
        fmt::format("power cut {}, landing {} of names and {} of sectors", when, names, sectors),
        disk.after_power_cut(random_, names, sectors), site.ledger, true};
    crash.ledger.cut_power();
    return crash;
  }

  Site revive(const Crash& crash) {
    doing_ = crash.how;
    restore(crash.image, root_);
    Site site = prepared_;
    site.ledger = crash.ledger;
    return site;
  }

  /// A job that has succeeded needs no further run, whatever happens next.
  void check_durable(const Disk& disk, const Site& finished, const std::string& when) {
    std::set<std::size_t> seen;
    for (int serial = 0; serial < 3; ++serial) {
      const Crash crash = power_cut(disk, finished, when, serial);
      if (!seen.insert(digest(crash.image)).second) continue;
      Site site = revive(crash);
      job_.check_outcome(site);
    }
  }

  void carry_on_after(const Crash& crash) {
    Site site = revive(crash);
    const bool has_hole = site.ledger.audit_log(site.store);
    if (starts_damaged()) {
      const std::size_t way = random_() % job_.ways_to_repair.size();
      doing_ += fmt::format(", then way {} to repair it", way);
      job_.ways_to_repair[way](site);
    } else if (has_hole) {
      if (!crash.is_power_cut) throw Breach("a kill has left a hole");
      doing_ += ", then repair";
      repair_hole(site);
    } else {
      if (job_.is_marked_while_open && site.ledger.size() > 0 && !exists(site.store / "abort")) {
        site.ledger.audit_whole(site.store);
      }
      // The next writer need not be the one that crashed.
      if (random_() % 3 == 0) {
        doing_ += ", then the same job";
        job_.run(site);
        job_.check_outcome(site);
      }
    }
    doing_ += ", then append";
    append_and_audit(site);
  }

  void fail_at(int at, Fault fault) {
    Site site = start();
    Disk disk(root_);
    int steps = 0;
    std::string when;
    const bool succeeded = run_observed(site, disk, [&](Step step, const Path& path) {
      if (++steps < at) return 0;
      if (steps == at) doing_ = when = "after a fault at " + describe(at, step, path);
      if (fault == Fault::full_disk) return needs_space(step) ? ENOSPC : 0;
      return steps == at || fault == Fault::kill ? EIO : 0;
    });
    if (site.ledger.audit_log(site.store) && !starts_damaged()) throw Breach("it has left a hole");
    if (!succeeded) {
      doing_ = when += " and a second run";
      run_observed(site, disk, [](Step, const Path&) { return 0; });
    }
    check_durable(disk, site, when);
  }

  const Job& job_;
  Effort effort_;
  testing::Scratch scratch_;
  Path root_;
  Site prepared_;
  Image image_;
  std::mt19937 random_;
  std::set<std::pair<std::size_t, std::size_t>> seen_;
  std::string doing_;
};

}  // namespace

void append_and_audit(Site& site) {
  site.append(
      {.batches = {4}, .queues = {{"orders", 0}, {"orders", 1}, {"audit", 0}, {"rare", 0}}});
  site.ledger.audit_whole(site.store);
}

std::string sweep_crashes(const Job& job) {
  Sweep sweep(job);
  return sweep.report([&] { sweep.crash_everywhere(); });
}

std::string sweep_faults(const Job& job, Fault fault) {
  Sweep sweep(job);
  return sweep.report([&] { sweep.fail_everywhere(fault); });
}

void check_all_sweeps(const Job& job) {
  CHECK(sweep_crashes(job) == "");
  CHECK(sweep_faults(job, Fault::kill) == "");
  CHECK(sweep_faults(job, Fault::io_error) == "");
  CHECK(sweep_faults(job, Fault::full_disk) == "");
}

}  // namespace mqstore::crash
