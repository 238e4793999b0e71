#include "cli/sending/summary.hpp"

#include "cli/text/human.hpp"
#include "formats/failure.hpp"

namespace mqstore::cli {

SendSummary::SendSummary(const producer::Tally& counted)
    : tally(counted),
      fields{{"sent", tally.sent},
             {"failed", tally.failed},
             {"retried", tally.retried},
             {"unknown", tally.unknown},
             {"notDurable", tally.not_durable}},
      facts{{"Sent", human_count(tally.sent)},
            {"Retried", human_count(tally.retried)},
            {"Unknown", human_count(tally.unknown)},
            {"Failed", human_count(tally.failed)}} {}

void SendSummary::finish(Console& console, bool json, bool ack, std::string_view failure) const {
  if (tally.unknown > 0) {
    console.warn(fmt::format("{} had a try with no answer, which may have stored a copy",
                             counted(tally.unknown, "message")));
  }
  if (tally.not_durable > 0) {
    console.warn(fmt::format("a master stored {} but could not flush or replicate in time",
                             counted(tally.not_durable, "message")));
  }
  std::string problem(failure);
  try {
    if (json) console.print(Json::object(fields).line());
    if (!json && !ack) console.print(fact_lines(console.terminal(), facts));
    console.flush();
  } catch (const Error& error) {
    if (problem.empty()) problem = error.what();
  }
  if (problem.empty()) return;
  fail(ErrorKind::send_failed, "{}\nstopped with {} sent", problem, counted(tally.sent, "message"));
}

}  // namespace mqstore::cli
