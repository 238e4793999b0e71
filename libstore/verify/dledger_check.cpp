#include <fmt/core.h>

#include "libstore/layout/command_line.hpp"
#include "libstore/log/dledger_commit.hpp"
#include "libstore/verify/dledger_audit.hpp"
#include "libstore/verify/other_file_checker.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

class DledgerCheck : public OtherFileChecker {
 public:
  using OtherFileChecker::OtherFileChecker;

  void check(const Path& directory) {
    check_dledger_log(directory);
    const Path checkpoint = directory / "checkpoint", term = directory / "currterm";
    const std::string committed = read_dledger_state(checkpoint, "committedIndex", errors_);
    if (!committed.empty() && !parse_decimal(committed)) {
      add_error("dledger-state", checkpoint, "its committedIndex is not a number",
                "remove it and its .bak; the leader then tells this node what is committed");
      stop_broker(checkpoint);
    }
    if (survey_.facts.last && !parse_decimal(read_dledger_state(term, "currTerm", errors_))) {
      add_error("dledger-state", term,
                "the node's term and vote are lost, so it could vote twice in one election",
                "start this node only while the others have a leader")
          .finding.severity = Severity::warning;
    }
  }

 private:
  void check_dledger_entries(const DledgerAudit& audit) {
    if (!audit.out_of_turn && audit.right_headers.empty()) return;
    const LogOffset at =
        audit.out_of_turn ? *audit.out_of_turn : audit.right_headers.begin()->first;
    OtherFault& fault =
        add_error("dledger-entry", survey_.log.segment_at_or_after(at)->path,
                  "an entry's number or term does not fit those of its neighbours",
                  audit.out_of_turn
                      ? "put this data file back from a peer that has the same entries, then run " +
                            command_for(store_, "repair")
                      : "");
    fault.finding.offset = at.value;
    fault.ends_recovery_at = audit.breaks;
  }

  void check_dledger_index(const Path& directory, const DledgerAudit& audit) {
    const Path index = directory / "index";
    const auto& segments = survey_.log.segments();
    const bool is_read_by_start = !audit.has_index || segments.size() <= 3 ||
                                  audit.first_wrong >= segments[segments.size() - 3].start;
    if (audit.unloadable) {
      add_error(
          "dledger-index", *audit.unloadable,
          fmt::format("DLedger's index must consist of files of {} bytes, with no gap between them",
                      DledgerIndex::kFileBytes));
      stop_broker(*audit.unloadable);
    } else if (audit.out_of_turn) {
      return;
    } else if (audit.wrong_units > 0) {
      Finding& finding =
          add_error("dledger-index", index,
                    fmt::format("DLedger's index lacks the correct unit for {}; {}",
                                quantity(audit.wrong_units, "entry", "entries"),
                                is_read_by_start ? "a start reads the log from there to add them"
                                                 : "a start does not read the first of them, so "
                                                   "this node cannot pass it to the others"))
              .finding;
      finding.offset = audit.first_wrong.value;
      if (is_read_by_start) finding.severity = Severity::warning;
    } else if (audit.has_units_beyond) {
      OtherFault& fault =
          add_error("dledger-index", index, "DLedger's index continues after the log's last entry");
      fault.finding.severity = Severity::warning;
      fault.is_ahead_of_log = true;
    }
  }

  void check_dledger_log(const Path& directory) {
    const auto audit = std::make_shared<const DledgerAudit>(survey_);
    const std::size_t first_fault = faults_.size();
    check_dledger_entries(*audit);
    check_dledger_index(directory, *audit);
    if (audit->out_of_turn) return;
    if (audit->committed > audit->last) {
      add_error(
          "dledger-committed", directory / "checkpoint",
          fmt::format("entries {} to {} are recorded as committed, but the log ends before them",
                      audit->last + 1, audit->committed))
          .is_ahead_of_log = true;
    }
    for (OtherFault& fault : std::span(faults_).subspan(first_fault)) fault.dledger = audit;
  }
};

}  // namespace

void check_dledger_files(const Reconciliation& reconciled, std::vector<OtherFault>& faults) {
  if (const auto& directory = reconciled.store.dledger_directory()) {
    DledgerCheck(reconciled, faults).check(*directory);
  }
}

}  // namespace mqstore
