#include "libstore/verify/findings.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

VerifyReport verify(const std::filesystem::path& store_path, std::string_view broker_version,
                    const StoreOptions& options) {
  using namespace check;
  std::vector<BrokerVersion> versions;
  if (!broker_version.empty()) versions = {BrokerVersion::parse(broker_version)};
  const Store store(store_path, options);
  const Survey survey(store);
  const Restart restart =
      predict_restart(survey, versions.empty() ? possible_writers(survey) : versions);

  VerifyReport report{.messages = survey.facts.messages,
                      .findings = Findings(survey, restart).all(),
                      .restart = restart.forecast,
                      .log = {survey.facts.start, survey.facts.end},
                      .segment_bytes = survey.segment_bytes,
                      .lost = survey.lost()};
  for (const Damage& span : survey.facts.spans) report.damage.push_back({span.begin, span.end});
  if (const auto& tail = survey.facts.torn_tail) report.damage.push_back({tail->begin, tail->end});
  return report;
}

}  // namespace mqstore
