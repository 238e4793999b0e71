#include "libstore/verify/recovery_start.hpp"

#include <algorithm>

#include "formats/dispatch_facts.hpp"
#include "formats/dledger.hpp"
#include "formats/hashes.hpp"
#include "formats/properties.hpp"
#include "libstore/log/dledger_index.hpp"
#include "libstore/reconcile/log_facts.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kSegmentsAfterCleanStop = 3;

/// Two pieces with "_" between them, as Java's split() counts.
bool has_dup_info(const RecordView& record) {
  std::string_view info = find_property(record.properties(), "DUP_INFO");
  while (info.ends_with('_')) info.remove_suffix(1);
  return std::count(info.begin(), info.end(), '_') == 1;
}

}  // namespace

RecoverySettings::RecoverySettings(const Settings& settings, BrokerVersion release)
    : version(release) {
  const auto is_on = [&](std::string_view key, BrokerVersion since) {
    return version.since(since) && settings.conf.flag(key).value_or(false);
  };
  checks_crc = settings.conf.flag("checkCRCOnRecover").value_or(true);
  demands_property_crc =
      checks_crc && version.knows_property_crc() && settings.require_property_crc;
  duplicates = is_on("duplicationEnable", {5, 0, 0});
  is_index_safe =
      is_on("messageIndexSafe", {}) && settings.conf.flag("messageIndexEnable").value_or(true);
  rechecks_queues = is_on("recheckReputOffsetFromCq", {5, 0, 0});
  checks_own_offset = is_on("checkCommitLogOffsetOnRecover", {5, 5, 0});
  is_accelerated = is_on("enableAcceleratedRecovery", {5, 5, 0});
  if (version.limits_recovery()) most_segments = settings.most_segments_recovered();
}

std::uint8_t RecoverySettings::unreadable() const {
  return static_cast<std::uint8_t>((version.reads_v2() ? 0 : kV2) |
                                   (version.reads_ipv6() ? 0 : kIpv6) |
                                   (demands_property_crc ? kNoPropertyCrc : 0));
}

bool RecoverySettings::lacks_dup_info(const RecordView& record) const {
  return duplicates && !record.properties().empty() && !has_dup_info(record);
}

bool RecoverySettings::accepts(std::string_view rest, RecordView& record) const {
  if (record.parse(rest) != Defect::none || has_unreadable_number(record) ||
      (RecordNote(record).traits & unreadable()) != 0 || lacks_dup_info(record)) {
    return false;
  }
  if (demands_property_crc) return record.check(rest, record.log_offset()) == Defect::none;
  return !checks_crc || record.body().empty() || masked_crc32(record.body()) == record.body_crc();
}

RecoveryStart::RecoveryStart(const CommitLog& log, std::span<const Segment* const> loaded,
                             const RecoverySettings& settings, LogOffset queues_reach)
    : reader_(log),
      loaded_(loaded),
      settings_(settings),
      queues_reach_(queues_reach),
      checkpoint_(read_checkpoint(log.store())),
      has_abort_(has_abort_marker(log.store())) {
  // A plain log that DLedger goes on from is not recovered again.
  while (loaded_.back()->is_dledger && !loaded_.front()->is_dledger) loaded_ = loaded_.subspan(1);
}

const Segment& RecoveryStart::from_end(std::size_t count) const {
  return *loaded_[loaded_.size() - std::min(loaded_.size(), count)];
}

bool RecoveryStart::is_recovery_point(const Segment& segment) {
  using namespace record_layout;
  const BrokerVersion version = settings_.version;
  if (!has_abort_ && !version.limits_recovery()) return segment.start <= queues_reach_;
  const std::string_view head =
      reader_.bytes_from(segment.start + (segment.is_dledger ? dledger::kHeaderBytes : 0));
  if (head.size() < kMinBytes) return false;
  const auto magic = load_be<std::uint32_t>(&head[kMagicAt]);
  const auto time =
      load_be<Timestamp>(&head[store_time_at(load_be<std::int32_t>(&head[kSysFlagAt]))]);
  const bool takes_v2 = version.reads_v2() && !segment.is_dledger;
  if (magic != kMagicV1 && (magic != kMagicV2 || !takes_v2)) return false;
  // The database's own checkpoint takes the place of the checkpoint file.
  if (reader_.log().store().has_rocksdb_queues()) return segment.start <= queues_reach_;
  if (time == 0 || (settings_.is_index_safe && time > checkpoint_.index_time)) return false;
  if (version.limits_recovery()) {
    RecordView first;
    if (segment.is_dledger ? first.parse(head) != Defect::none : !settings_.accepts(head, first)) {
      return false;
    }
    if (!has_abort_) return first.log_offset() <= queues_reach_;
    if (version.recovers_from_checkpoint_offset()) {
      return checkpoint_.last_dispatched.value > 0
                 ? first.log_offset() <= checkpoint_.last_dispatched
                 : time <= checkpoint_.queue_time;
    }
  }
  const Timestamp flushed = std::max(std::min(checkpoint_.log_time, checkpoint_.queue_time),
                                     Checkpoint::kRecoveryMarginMs);
  return time <= flushed - Checkpoint::kRecoveryMarginMs;
}

const Segment& RecoveryStart::search_back(std::size_t most_segments) {
  std::size_t count = 1;
  while (count < std::min(most_segments, loaded_.size()) && !is_recovery_point(from_end(count))) {
    ++count;
  }
  return from_end(count);
}

const Segment& RecoveryStart::first_checked() {
  if (loaded_.back()->is_dledger) {
    // It goes further back until a segment's first entry agrees with DLedger's index.
    const Store& store = reader_.log().store();
    DledgerIndex index(store.dledger_directory().value(), store.read_errors());
    std::size_t count = kSegmentsAfterCleanStop;
    for (; count < loaded_.size(); ++count) {
      const LogOffset start = from_end(count).start;
      const auto entry = DledgerUnit::of_entry(reader_.bytes_from(start), start);
      if (entry && index.agrees_with(*entry)) break;
    }
    return from_end(count);
  }
  return has_abort_ || settings_.version.recovers_from_queues()
             ? search_back(settings_.most_segments)
             : from_end(kSegmentsAfterCleanStop);
}

const Segment* RecoveryStart::first_dispatched() {
  if (!has_abort_) return nullptr;
  if (!loaded_.back()->is_dledger) return &first_checked();
  return settings_.version.dispatches_dledger_again() ? &search_back(SIZE_MAX) : nullptr;
}

LogOffset RecoveryStart::first_read() {
  const Segment* dispatched = first_dispatched();
  return std::min(first_checked().start, dispatched != nullptr ? dispatched->start : kNoLimit);
}

}  // namespace mqstore
