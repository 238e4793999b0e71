#pragma once

#include <optional>
#include <string>

#include "libstore/io/seam.hpp"
#include "tests/crash/site.hpp"

namespace mqstore::crash {

using Action = std::function<void(Site&)>;

/// The steps of one kind whose path contains a text; by default, none.
struct StepPattern {
  std::optional<io::Step> step;
  std::string path_part;

  [[nodiscard]] bool matches(io::Step taken, const Path& path) const {
    return taken == step && path.native().find(path_part) != std::string::npos;
  }
};

/// Appends to each queue that the tests use, which shows whether its offsets go on rightly, and
/// audits the store.
void append_and_audit(Site& site);

/// A command, and the store that it meets.
struct Job {
  Action prepare = [](Site&) {};
  Action run;
  /// Throws Breach unless the store is as a successful run should leave it.
  Action check_outcome = [](Site& site) { site.ledger.audit_whole(site.store); };
  /// For a job on a damaged store: the ways from a crash to a repaired store.
  std::vector<Action> ways_to_repair;
  /// Whether a broker may start on whatever a crash leaves: it finds `abort`, or a whole store.
  bool is_marked_while_open = false;
  /// How many are tried before each step.
  int power_cuts = 2;
  /// Syncs that the disk only pretends to do, for showing that a sweep can fail.
  StepPattern dropped_syncs;
  /// Steps at which there has been a bug, and which no sample leaves out.
  StepPattern always_tried;
  /// Steps that always fail with EXDEV.
  StepPattern across_devices;
  /// Makes the sample of the steps this many times thinner, for a long job.
  int rarity = 1;
};

// Each sweep returns the first breach, with how it came about, or else an empty string. They try
// a seeded sample of the steps; MQSTORE_CRASH_ROUNDS=N tries every step, with N seeds.

/// Before each step of the job, kills it, and also cuts the power. Then has a writer carry on.
[[nodiscard]] std::string sweep_crashes(const Job& job);

enum class Fault {
  kill,       ///< The step and all later ones do not happen, but unsynced pages stay in memory.
  io_error,   ///< The step fails with EIO.
  full_disk,  ///< From the step on, all that needs space fails with ENOSPC.
};

/// Lets each step of the job fail in turn. Then runs the job again, and cuts the power once that
/// has succeeded: it must not rely on anything that the first run left unsynced.
[[nodiscard]] std::string sweep_faults(const Job& job, Fault fault);

/// Sweeps of every kind, as doctest checks.
void check_all_sweeps(const Job& job);

}  // namespace mqstore::crash
