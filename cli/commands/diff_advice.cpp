#include "cli/commands/diff_advice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/text/human.hpp"
#include "formats/shell_word.hpp"

// The master first takes whatever only the replica has, and then the replica follows it:
//
// | Step                          | If                                                           |
// |-------------------------------|--------------------------------------------------------------|
// | repair MASTER --from REPLICA  | the master is damaged, or has lost what the replica has      |
// | offsets MASTER --merge-max    | the replica has higher offsets, and there is no fork         |
// | resync REPLICA --from MASTER  | there is a fork, or the replica lacks a head or a tail       |
// | repair REPLICA --from MASTER  | the replica is damaged, and a resync would not fix all that  |
// | resync MASTER --from REPLICA  | only the replica has a head with unconsumed messages         |
namespace mqstore::cli {
namespace {

using OffsetTable = Comparison::OffsetTable;
using Replication = Comparison::Replication;

struct AdvisedStore {
  [[nodiscard]] bool is_bare() const { return side.offset_table == OffsetTable::bare_log; }
  /// Messages whose place in the other is damaged, or has stand-ins.
  [[nodiscard]] bool has_what_other_lost() const {
    return side.only_here > side.before_other + side.after_other + side.forked;
  }

  const Comparison::Side& side;
  std::string path;
  bool has_higher_offsets = false;
};

std::vector<std::string> steps_for(const Comparison& comparison, const AdvisedStore& master,
                                   const AdvisedStore& replica) {
  std::vector<std::string> steps;
  const auto add = [&](const char* command, const AdvisedStore& store, const char* option,
                       const AdvisedStore& source, const char* more = "") {
    if (store.is_bare()) return;
    steps.push_back(fmt::format("{} {} {} {}{}", command, store.path, option, source.path, more));
  };
  const Comparison::Side &first = master.side, &second = replica.side;
  const bool is_forked = comparison.fork_offset.has_value();
  const bool continues = comparison.overlap() || first.log_end == second.log_start;
  const bool has_lost_tail = second.after_other > 0 && continues;

  if (!first.is_sound() || first.has_queues_ahead || replica.has_what_other_lost() ||
      has_lost_tail) {
    add("repair", master, "--from", replica);
  }
  // Past a fork, the replica's offsets count other messages.
  if (replica.has_higher_offsets && !is_forked) add("offsets", master, "--merge-max", replica);

  // Two repairs could write different stand-ins for what both have lost.
  const bool lacks_end =
      first.log_start < second.log_start || (first.log_end > second.log_end && second.is_sound());
  const bool resyncs =
      !master.is_bare() && (is_forked || lacks_end || first.after_other > 0 ||
                            comparison.disputed_places > 0 || comparison.lost_in_both > 0);
  const bool has_own_fault = second.offset_table == OffsetTable::unreadable ||
                             (!second.is_sound() && second.log_start < first.log_start);
  if (resyncs ? has_own_fault && !is_forked
              : !second.is_sound() || second.has_queues_ahead || master.has_what_other_lost() ||
                    (master.is_bare() && first.before_other + first.after_other > 0)) {
    add("repair", replica, "--from", master);
  }
  // By itself, a resync finds only what lies near the end or a fork.
  const bool differs_within = comparison.disputed_places > 0 || comparison.lost_in_both > 0 ||
                              master.has_what_other_lost() ||
                              (!is_forked && second.damaged_places > 0);
  if (resyncs) add("resync", replica, "--from", master, differs_within ? " --compare-all" : "");
  if (!resyncs && master.has_higher_offsets && !is_forked) {
    add("offsets", replica, "--merge-max", master);
  }
  if (second.unconsumed_before_other > 0 && !replica.is_bare() && comparison.overlap()) {
    add("resync", master, "--from", replica);
  }
  return steps;
}

void add_limits_of_side(const Comparison& comparison, bool is_a, std::vector<std::string>& limits) {
  const Comparison::Side &side = is_a ? comparison.a : comparison.b,
                         &other = is_a ? comparison.b : comparison.a;
  const auto say = [&](std::string_view text) {
    limits.push_back(fmt::format("{} {}", is_a ? "A" : "B", text));
  };
  const auto has_offsets = [](const Comparison::Side& one) {
    return one.offset_table == OffsetTable::file || one.offset_table == OffsetTable::backup ||
           one.offset_table == OffsetTable::rocksdb;
  };
  if (side.has_read_errors) say("has places that the disk fails to read; they were not compared");
  if (side.misplaced > 0) {
    say(fmt::format("has {} in misnamed files or inside damaged data, which neither log has",
                    counted(side.misplaced, "whole message")));
  }
  if (side.has_queues_ahead) {
    say("has ConsumeQueue entries past the end of both logs, so both seem to have lost messages");
  }
  if (side.is_live) say("is in use, and may have changed while it was read");
  switch (side.offset_table) {
    case OffsetTable::file:
    case OffsetTable::rocksdb:
      break;
    case OffsetTable::backup:
      say("has its consumer offsets only in a .bak, which may be older");
      break;
    case OffsetTable::unreadable:
      say("has an unreadable consumer offset table; offsets were not compared");
      break;
    case OffsetTable::bare_log:
      say("is only a CommitLog; consumer offsets were not compared");
      break;
    case OffsetTable::absent:
      if (other.offset_table != OffsetTable::absent) say("has no consumer offset table");
      break;
  }
  if (side.only_here > 0 && !has_offsets(side)) {
    say(has_offsets(other) ? "has no consumer offsets, so those of the other replica were used to "
                             "count its unconsumed messages"
                           : "has no consumer offsets, so its messages count as unconsumed");
  }
  if (side.has_leftovers) say("has bytes past its end that a broker cut off; they are left out");
  if (side.uncommitted > 0) {
    say(fmt::format("has {} above its committed index, which may not have been acknowledged",
                    counted(side.uncommitted, "message")));
  }
}

}  // namespace

std::vector<NextCommand> next_commands(const Comparison& comparison, const ComparedPaths& paths) {
  using When = NextCommand::When;
  AdvisedStore a{comparison.a, shell_word(paths.a.native())};
  AdvisedStore b{comparison.b, shell_word(paths.b.native())};
  for (const auto& offset : comparison.offsets) {
    (offset.a > offset.b ? a : b).has_higher_offsets = true;
  }
  const std::string conf =
      paths.broker_conf.empty() ? "" : " -c " + shell_word(paths.broker_conf.native());
  std::vector<NextCommand> commands;
  const auto add = [&](const std::vector<std::string>& steps, When when) {
    for (const auto& step : steps)
      commands.push_back({fmt::format("mqstore {}{}", step, conf), when});
  };
  const auto for_a = steps_for(comparison, a, b), for_b = steps_for(comparison, b, a);
  if (comparison.a.misplaced + comparison.b.misplaced > 0) {
    // Until those are in their place, the comparison cannot tell which way to go.
    for (const AdvisedStore* store : {&a, &b}) {
      if (store->side.misplaced == 0 || store->is_bare()) continue;
      add({fmt::format("repair {} --from {}", store->path, (store == &a ? b : a).path)},
          When::always);
    }
  } else if (comparison.disputed_places > 0) {
    for (const AdvisedStore* store : {&a, &b}) {
      if (!store->is_bare()) add({"verify " + store->path}, When::always);
    }
    add(for_a, When::a_is_right);
    add(for_b, When::b_is_right);
  } else if (comparison.b.is_master) {
    add(for_b, When::always);
  } else if (comparison.a.is_master ||
             std::is_permutation(for_a.begin(), for_a.end(), for_b.begin(), for_b.end())) {
    add(for_a, When::always);
  } else {
    // The list ends with the usual case, in which the longer log is the master's.
    const bool is_b_longer = comparison.b.log_end > comparison.a.log_end;
    if (is_b_longer) add(for_a, When::a_is_master);
    add(for_b, When::b_is_master);
    if (!is_b_longer) add(for_a, When::a_is_master);
  }
  return commands;
}

std::vector<std::string> limits_of(const Comparison& comparison) {
  std::vector<std::string> limits;
  add_limits_of_side(comparison, true, limits);
  add_limits_of_side(comparison, false, limits);
  const Comparison::Side &a = comparison.a, &b = comparison.b;
  if (comparison.lost_in_both > 0) {
    limits.push_back(fmt::format("Neither has intact messages in {}, so neither can restore them",
                                 counted(comparison.lost_in_both, "damaged place")));
  }
  if (comparison.is_pairing_incomplete) {
    limits.emplace_back(
        "Too many messages differ to search for all of them at other offsets. So some that are "
        "counted as only in one replica may be in both");
  }
  const bool has_bare_log =
      a.offset_table == OffsetTable::bare_log || b.offset_table == OffsetTable::bare_log;
  if (comparison.replication == Replication::controller && !comparison.common_point) {
    limits.emplace_back(has_bare_log ? "Epochs were not compared"
                                     : "They have no common epoch, so a broker cannot tell where "
                                       "they fork; only their bytes were compared");
  }
  if (comparison.master_is_by_time) {
    limits.push_back(
        fmt::format("{} is assumed to be the master, since its messages past the fork were stored "
                    "later. If that is wrong, resync in the other direction",
                    a.is_master ? "A" : "B"));
  }
  if (a.forked + b.forked > 0 && a.only_here + b.only_here > a.unconsumed + b.unconsumed) {
    limits.emplace_back(
        "Past the fork, one queue offset names a different message in each, and a slave copies its "
        "master's consumer offsets. So a message there may count as consumed though it never was");
  }
  return limits;
}

}  // namespace mqstore::cli
