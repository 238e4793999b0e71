#include <fmt/core.h>

#include <algorithm>

#include "libstore/verify/diagnosis.hpp"
#include "libstore/verify/history_evidence.hpp"
#include "libstore/verify/wording.hpp"

// Delayed and half messages, which a broker finds through positions that it saves now and then.
namespace mqstore {
namespace {

constexpr std::int64_t kMsInHour = 3'600'000;

}  // namespace

void Diagnosis::add_unless_explained(Finding finding, Remedy remedy) {
  const auto cause = std::find_if(faults_.begin(), faults_.end(), [&](const Fault& one) {
    return one.remedy != Remedy{} && one.finding.severity == Severity::error &&
           (one.harm != Harm::not_to_log || one.finding.file == finding.file);
  });
  if (cause == faults_.end()) {
    add(std::move(finding), std::move(remedy));
  } else {
    cause->remedy.add(std::move(remedy));
  }
}

void Diagnosis::check_delays() {
  const DelayAudit& delays = survey_.delays;
  if (delays.positions.empty()) return;
  add_unless_explained(
      {delays.is_stale ? Severity::error : Severity::warning, "delay-repeated",
       survey_.store.config_path(kDelayFile), std::nullopt,
       fmt::format("{} would be delivered again", quantity(delays.repeated, "delayed message"))},
      {.moves_delays = true});
}

void Diagnosis::check_transactions() {
  const TransactionAudit& transactions = survey_.transactions;
  const Store& store = survey_.store;
  if (!transactions.positions.empty()) {
    const Path file = table_path(store, transactions.positions.front().file);
    add_unless_explained(
        transactions.unchecked > 0
            ? Finding{Severity::error, "transaction-unchecked", file, std::nullopt,
                      fmt::format("{} would never be checked again, because a newer copy is lost",
                                  quantity(transactions.unchecked, "open transaction"))}
            : Finding{transactions.is_stale ? Severity::error : Severity::warning,
                      "transaction-repeated", file, std::nullopt,
                      fmt::format("{} would be checked needlessly, and could be delivered twice",
                                  quantity(transactions.repeated, "half message"))},
        {.moves_transactions = true});
  }
  if (!transactions.oldest_born || store.options().broker_conf.empty()) return;
  const std::int64_t hours =
      (assumed_start_time() - std::max<Timestamp>(*transactions.oldest_born, 0)) / kMsInHour;
  if (hours < reserved_ms(store) / kMsInHour) return;
  add({Severity::note, "transaction-too-old", store.options().broker_conf, std::nullopt,
       fmt::format("an open transaction is {} old, and a broker discards half messages that are "
                   "older than fileReservedTime without asking the producer",
                   quantity(hours, "hour")),
       fmt::format("set fileReservedTime={} until they are committed or rolled back", hours + 24)});
}

}  // namespace mqstore
