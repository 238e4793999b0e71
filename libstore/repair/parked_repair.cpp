#include <algorithm>

#include "formats/properties.hpp"
#include "formats/record_encoder.hpp"
#include "formats/topic_names.hpp"
#include "libstore/repair/repair_plan.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore {
namespace {

/// A log that has replicas must stay equal to theirs.
bool takes_new_records(const Survey& survey) { return role_of(survey.store) == StoreRole::plain; }

/// Whether the log can go on at `start`: the plan has no other use for the file that lies there.
bool can_begin_segment(const RepairPlan& plan, LogOffset start) {
  const Path path = plan.survey.file_at(start);
  const Segment* next = plan.survey.log.segment_at_or_after(start);
  return (next == nullptr || next->start > start || next->source.empty()) &&
         std::none_of(plan.remedy.remove.begin(), plan.remedy.remove.end(),
                      [&](const FileFault* file) { return file->path == path; });
}

/// One for each half record, as 4.x needs it.
std::int64_t append_op_records(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  const QueueKey key{std::string(topic_name::kHalfOp), 0};
  const QueueVerdict* queue = find_verdict(std::span(survey.queues), key);
  const QueueOffset first = queue != nullptr ? queue->next_offset() : QueueOffset{};
  const bool has_crc =
      survey.store.settings().require_property_crc || survey.facts.has_property_crc;
  const Timestamp time = survey.facts.last ? survey.facts.last->time : 1;
  std::string properties;
  append_property(properties, property::kTags, "d");

  LogOffset at = survey.facts.end;
  for (const QueueOffset half : survey.transactions.to_close) {
    const std::string body = std::to_string(half.value);
    const RecordContent content{.topic = key.topic,
                                .body = body,
                                .properties = properties,
                                .flag = kRepairFlag,
                                .property_crc = has_crc};
    std::string record(encoded_size(content), '\0');
    const std::int64_t needed = std::ssize(record) + std::int64_t{record_layout::kBlankBytes};
    const std::int64_t room = survey.segment_bytes - at.value % survey.segment_bytes;
    const LogOffset place = needed <= room ? at : at + room;
    if (needed > survey.segment_bytes ||
        (place.value % survey.segment_bytes == 0 && !can_begin_segment(plan, place))) {
      break;
    }
    at = place;
    encode_record(record.data(), content);
    place_record(record, {0, first + std::ssize(plan.op_records), at, time}, has_crc);
    at = at + std::ssize(record);
    plan.op_records.push_back(std::move(record));
  }
  plan.log_end = at;
  if (queue != nullptr && !plan.op_records.empty()) plan.remedy.rebuild_queues.insert(queue);
  return std::ssize(plan.op_records);
}

}  // namespace

std::vector<SavedPosition> plan_parked(RepairPlan& plan) {
  const Survey& survey = plan.survey;
  std::vector<SavedPosition> positions;
  if (plan.remedy.moves_delays) {
    positions = survey.delays.positions;
    plan.report.actions.push_back(
        {"skip-delivered", survey.store.config_path(kDelayFile),
         fmt::format("move {} past {}", quantity(std::ssize(positions), "delay level"),
                     quantity(survey.delays.repeated, "delivered message"))});
  }
  if (!plan.remedy.moves_transactions) return positions;

  const TransactionAudit& transactions = survey.transactions;
  positions.insert(positions.end(), transactions.positions.begin(), transactions.positions.end());
  const std::int64_t closed =
      plan.remedy.keeps_log_end || !takes_new_records(survey) ? 0 : append_op_records(plan);
  const SavedPosition& half = transactions.positions.front();
  std::string message = fmt::format("have the broker check open transactions from offset {} of {}",
                                    half.offset.value, half.queue.topic);
  if (closed > 0) {
    message +=
        fmt::format(", and append {} so that it skips the rest", quantity(closed, "op record"));
  }
  if (const std::int64_t left = std::ssize(transactions.to_close) - closed; left > 0) {
    message += fmt::format("; it would also check {} again, and might deliver one twice{}",
                           quantity(left, "other half message"),
                           plan.remedy.keeps_log_end ? ", which 'mqstore repair' prevents" : "");
  }
  plan.report.actions.push_back(
      {"check-transactions", table_path(survey.store, half.file), std::move(message)});
  return positions;
}

}  // namespace mqstore
