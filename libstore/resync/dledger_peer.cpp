#include "libstore/resync/dledger_peer.hpp"

#include <fmt/core.h>

#include "libstore/io/directory.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/log/dledger_index.hpp"
#include "libstore/log/log_probes.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/repair/dledger_units.hpp"
#include "libstore/verify/dledger_audit.hpp"

namespace mqstore {
namespace {

/// What follows the last staged unit becomes zeros, or is removed.
void record_units(const Path& directory, const StagedUnits::Edits& edits, bool keeps_older,
                  JournalDraft& draft) {
  std::map<std::string, std::int64_t> changed_from;
  for (const auto& [start, extents] : edits) {
    changed_from[io::FileChain::name_for(start)] = extents.front().begin;
  }
  for (const auto& file : io::list_directory(directory)) {
    const bool is_older = changed_from.empty() || file.name < changed_from.begin()->first;
    if (!changed_from.contains(file.name) && !(is_older && keeps_older)) {
      draft.remove(directory / file.name);
    }
  }
  for (const auto& [name, from] : changed_from) {
    draft.edit(directory / name, DledgerIndex::kFileBytes, {{from, DledgerIndex::kFileBytes}});
  }
}

}  // namespace

std::int64_t last_term(const CommitLog& log, LogOffset end) {
  RecordReader reader(log);
  std::int64_t term = -1;
  // Empty entries may follow the last record.
  for (LogOffset at = probe_last(log).value_or(Probe{log.start()}).position; at < end;) {
    const auto entry = DledgerUnit::of_entry(reader.bytes_from(at), at);
    if (entry) term = entry->term;
    at = entry ? entry->end() : log.segment_at_or_after(at)->end;
  }
  return term;
}

void stage_dledger_files(const Store& replica, const Reconciliation& peer, JournalDraft& draft) {
  const Path& directory = replica.dledger_directory().value();
  // The replica's own units stay only if it has one for the start of each segment.
  LogOffset from = peer.read_from;
  DledgerIndex own(directory, replica.read_errors());
  RecordReader reader(peer.log);
  for (const Segment& segment : peer.log.segments()) {
    if (segment.start >= from) break;
    const auto first = DledgerUnit::of_entry(reader.bytes_from(segment.start), segment.start);
    if (first && !own.agrees_with(*first)) from = peer.facts.start;
  }

  const LogOffset committed = committed_end(peer.store);
  std::int64_t last = -1, last_committed = -1;
  StagedUnits units(directory / "index", draft);
  for_each_dledger_entry(peer, {from, peer.facts.end}, [&](const DledgerUnit& entry) {
    if (entry.number < 0 || entry.number > kMaxQueueOffset) {
      peer.store.refuse_damage(
          fmt::format("the peer's entry at log offset {} has a wrong number", entry.at.value));
    }
    units.add(entry);
    last = entry.number;
    if (committed != kNoLimit && entry.end() <= committed) last_committed = last;
  });
  record_units(directory / "index", std::move(units).finish(), from > peer.facts.start, draft);
  const std::string checkpoint =
      fmt::format("committedIndex={}\nendIndex={}\n", last_committed, last);
  draft.write(directory / "checkpoint.bak", checkpoint);
  draft.write(directory / "checkpoint", checkpoint);
}

}  // namespace mqstore
