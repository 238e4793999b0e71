#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/commands/diff_advice.hpp"
#include "cli/commands/report_words.hpp"
#include "cli/framework/console.hpp"
#include "mqstore/check.hpp"
#include "mqstore/compare.hpp"
#include "mqstore/copy.hpp"
#include "mqstore/erase.hpp"
#include "mqstore/queues.hpp"
#include "mqstore/resync.hpp"
#include "mqstore/sending.hpp"
#include "mqstore/summary.hpp"
#include "mqstore/trace.hpp"
#include "mqstore/trim.hpp"
#include "mqstore/writer.hpp"

// What each command prints for --json: one line, with its line break. Scripts rely on the fields.
// They are all made in one file because the JSON library's header is slow to compile.
namespace mqstore::cli {

[[nodiscard]] std::string json_line(const AppendTotals& totals, std::int64_t skipped);
[[nodiscard]] std::string json_line(const InDiskAnswer& answer, const HotWindow& window);
[[nodiscard]] std::string json_line(const Comparison& comparison,
                                    const std::vector<NextCommand>& commands);
[[nodiscard]] std::string json_line(const CopyResult& result);
[[nodiscard]] std::string json_line(const std::vector<GroupOffset>& rows);
[[nodiscard]] std::string json_line(const std::vector<OffsetChange>& rows, bool executed);
[[nodiscard]] std::string json_line(const std::vector<OffsetAnswer>& answers);
[[nodiscard]] std::string json_line(const RebuildIndexResult& result);
[[nodiscard]] std::string json_line(const ReplayResult& result);
[[nodiscard]] std::string json_line(const ReputResult& result, bool dry_run);
[[nodiscard]] std::string json_line(const ResyncReport& report, bool executed);
[[nodiscard]] std::string json_line(const SendTotals& totals, std::int64_t skipped);
[[nodiscard]] std::string json_line(const StoreSummary& summary);
[[nodiscard]] std::string json_line(const TraceReport& report);
[[nodiscard]] std::string json_line(const TrimReport& report, const TrimChoices& choices,
                                    bool executed);
[[nodiscard]] std::string json_line(const Usage& usage);
[[nodiscard]] std::string json_line(const VerifyReport& report);
/// A lost segment holds millions of messages, so this line is printed piece by piece.
void print_json(Console& console, const RepairReport& report, bool executed);
void print_json(Console& console, const EraseReport& report, const EraseChoices& choices,
                bool executed);

}  // namespace mqstore::cli
