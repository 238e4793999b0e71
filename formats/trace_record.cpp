#include "formats/trace_record.hpp"

#include <algorithm>
#include <array>

#include "formats/text.hpp"

namespace mqstore {
namespace {

constexpr char kTraceFieldEnd = '\x01', kTraceEntryEnd = '\x02';

std::optional<TraceEntry::Kind> trace_kind_named(std::string_view name) {
  constexpr std::array<std::string_view, 5> kNames{"Pub", "SubBefore", "SubAfter", "EndTransaction",
                                                   "Recall"};
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<TraceEntry::Kind>(found - kNames.begin());
}

/// The fields of one entry, counted from its kind. It notes whether any was not what was asked for.
class TraceFields {
 public:
  explicit TraceFields(std::string_view text) {
    for (std::string_view& field : fields_) field = take_until(text, kTraceFieldEnd);
  }

  [[nodiscard]] bool is_sound() const { return is_sound_; }
  [[nodiscard]] std::string_view operator[](std::size_t at) const { return fields_.at(at); }

  std::string_view name(std::size_t at) {
    is_sound_ = is_sound_ && !fields_.at(at).empty();
    return fields_.at(at);
  }
  /// Java prints an absent text as "null".
  [[nodiscard]] std::string_view keys(std::size_t at) const {
    return fields_.at(at) == "null" ? std::string_view() : fields_.at(at);
  }
  template <typename Int>
  Int number(std::size_t at) {
    const std::optional<Int> value = parse_decimal<Int>(fields_.at(at));
    is_sound_ = is_sound_ && value.has_value();
    return value.value_or(0);
  }
  [[nodiscard]] bool is_flag(std::size_t at) const {
    return fields_.at(at) == "true" || fields_.at(at) == "false";
  }
  bool flag(std::size_t at) {
    is_sound_ = is_sound_ && is_flag(at);
    return fields_.at(at) == "true";
  }

 private:
  std::array<std::string_view, 14> fields_;
  bool is_sound_ = true;
};

void read_sub_after(TraceFields& fields, TraceEntry& entry) {
  entry.request = fields.name(1);
  entry.msg_id = fields.name(2);
  entry.cost_ms = fields.number<std::int32_t>(3);
  entry.succeeded = fields.flag(4);
  entry.keys = fields.keys(5);
  const int result = parse_decimal<int>(fields[6]).value_or(-1);
  if (result >= 0 && result < static_cast<int>(TraceEntry::Result::not_told)) {
    entry.result = static_cast<TraceEntry::Result>(result);
  }
  entry.time = parse_decimal(fields[7]);
  if (entry.time) entry.group = fields[8];
}

std::optional<TraceEntry> decode_trace_entry(std::string_view text) {
  using Kind = TraceEntry::Kind;
  TraceFields fields(text);
  const std::optional<Kind> kind = trace_kind_named(fields[0]);
  if (!kind) return std::nullopt;
  TraceEntry entry{.kind = *kind};
  if (entry.kind == Kind::sub_after) {
    read_sub_after(fields, entry);
  } else {
    entry.time = fields.number<Timestamp>(1);
    entry.group = fields[3];
    (entry.kind == Kind::sub_before ? entry.request : entry.topic) = fields.name(4);
    entry.msg_id = fields.name(5);
    if (entry.kind != Kind::recall) entry.keys = fields.keys(7);
  }
  if (entry.kind == Kind::pub) {
    entry.cost_ms = fields.number<std::int32_t>(10);
    entry.succeeded = fields.flag(fields.is_flag(12) ? 12 : 13);
  } else if (entry.kind == Kind::sub_before) {
    entry.retries = fields.number<std::int32_t>(6);
  } else if (entry.kind == Kind::end_transaction) {
    entry.decision = fields.name(11);
    entry.answers_check = fields.flag(12);
  } else if (entry.kind == Kind::recall) {
    entry.succeeded = fields.flag(6);
  }
  return fields.is_sound() ? std::optional(entry) : std::nullopt;
}

}  // namespace

bool is_trace_record(std::string_view topic, std::string_view body) {
  if (topic == "RMQ_SYS_TRACE_TOPIC" || topic.starts_with("rmq_sys_TRACE_DATA_")) return true;
  const std::size_t end = body.substr(0, 16).find(kTraceFieldEnd);
  return end != std::string_view::npos && trace_kind_named(body.substr(0, end)).has_value();
}

std::int64_t for_each_trace_entry(std::string_view body,
                                  const std::function<void(const TraceEntry&)>& visit) {
  std::int64_t left_out = 0;
  for_each_piece(body, kTraceEntryEnd, [&](std::string_view text) {
    if (const std::optional<TraceEntry> entry = decode_trace_entry(text)) {
      visit(*entry);
    } else {
      ++left_out;
    }
  });
  return left_out;
}

}  // namespace mqstore
