#include "libstore/reconcile/corrected_log.hpp"

#include <numeric>

#include "formats/dispatch_facts.hpp"
#include "formats/topic_names.hpp"

namespace mqstore {
namespace {

template <typename Int>
bool java_rejects(std::string_view number) {
  return !number.empty() && !parse_decimal<Int>(number.substr(number.front() == '+' ? 1 : 0));
}

/// A property CRC whose name or separator is hit goes unchecked by the scanner.
bool has_mangled_property_crc(const RecordView& record) {
  constexpr std::string_view kName = record_layout::kPropertyCrcName;
  constexpr int kMostWrongBytes = 2;
  const std::string_view properties = record.properties();
  if (properties.size() < record_layout::kPropertyCrcBytes) return false;
  const char* tail = &properties[properties.size() - record_layout::kPropertyCrcBytes];
  if ((tail[0] != kName[0] && tail[2] != kName[2]) || record.has_property_crc()) return false;
  return std::inner_product(kName.begin(), kName.end(), tail, 0, std::plus(),
                            std::not_equal_to()) <= kMostWrongBytes;
}

}  // namespace

QueueFields QueueFields::of(const RecordView& record) {
  return {
      {std::string(record.topic()), record.queue_id()}, record.queue_offset(), record.sys_flag()};
}

std::string with_fields(const RecordView& record, const QueueFields& fields) {
  std::string bytes(record.bytes());
  store_be(&bytes[record_layout::kQueueIdAt], fields.queue.queue_id);
  store_be(&bytes[record_layout::kQueueOffsetAt], fields.offset.value);
  store_be(&bytes[record_layout::kSysFlagAt], fields.sys_flag);
  fields.queue.topic.copy(&bytes[record.topic().data() - record.bytes().data()],
                          record.topic().size());
  return bytes;
}

bool has_unreadable_number(const RecordView& record) {
  const bool delayed = record.topic() == topic_name::kSchedule;
  const bool batch = (record.sys_flag() & sys_flag::kInnerBatch) != 0;
  if (!delayed && !batch) return false;
  const DispatchProperties properties(record.properties());
  return (delayed && java_rejects<std::int32_t>(properties.delay)) ||
         (batch && (java_rejects<std::int16_t>(properties.inner_count) ||
                    java_rejects<std::int64_t>(properties.inner_base)));
}

Scanner::Step CorrectedScanner::treat_as_damage(Defect cause) {
  damage_ = {record_->log_offset(), record_->end(), cause};
  return Scanner::Step::damage;
}

Scanner::Step CorrectedScanner::next() {
  const Scanner::Step step = scanner_.next();
  if (step == Scanner::Step::damage) damage_ = scanner_.damage();
  if (step != Scanner::Step::record) return step;

  record_ = &scanner_.record();
  left_out_of_ = {};
  if (has_mangled_property_crc(*record_)) return treat_as_damage(Defect::bad_property_crc);
  if (has_unreadable_number(*record_)) return treat_as_damage(Defect::torn_properties);
  const LogOffset at = record_->log_offset();
  while (upcoming_ != corrections_.end() && upcoming_->first < at) ++upcoming_;
  if (upcoming_ == corrections_.end() || upcoming_->first != at) return step;

  const Correction& correction = upcoming_->second;
  if (correction.kind == Correction::Kind::treat_as_damage)
    return treat_as_damage(Defect::torn_properties);
  left_out_of_ = correction.left_out_of;
  if (correction.kind == Correction::Kind::set_aside) return step;
  patched_bytes_ = with_fields(*record_, correction.right);
  if (patched_.parse(patched_bytes_) == Defect::none) record_ = &patched_;
  return step;
}

}  // namespace mqstore
