#include "libstore/export/fields.hpp"

#include <set>

#include "formats/base64.hpp"
#include "formats/failure.hpp"
#include "formats/host.hpp"
#include "formats/json_text.hpp"
#include "formats/nearest.hpp"
#include "formats/property_list.hpp"
#include "formats/utf8.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

using ValueKind = FieldValue::Kind;

constexpr std::string_view kPropertyPrefix = "properties.";

FieldValue number_value(std::int64_t number) { return {ValueKind::number, {}, number}; }
FieldValue text_value(std::string_view text) { return {ValueKind::text, text}; }

FieldValue property_value(const ShownMessage& message, std::string_view name,
                          ValueKind kind = ValueKind::text) {
  const std::string_view value = find_property(message.match.record().properties(), name);
  return {value.empty() ? ValueKind::absent : kind, value};
}

template <auto member>
FieldValue header_number(Field& /*field*/, const ShownMessage& message) {
  const auto value = (message.match.record().*member)();
  if constexpr (std::is_integral_v<decltype(value)>) {
    return number_value(value);
  } else {
    return number_value(value.value);
  }
}

}  // namespace

ShownMessage::ShownMessage(const Match& selected, bool with_body,
                           const std::optional<Charset>& charset)
    : match(selected) {
  if (!with_body) return;
  const std::string_view body = match.body();
  if (match.body_problem().empty()) {
    text = charset ? charset->to_utf8(body) : (is_utf8(body) ? std::optional(body) : std::nullopt);
  }
  if (!text) binary = body;
}

struct Field::Kind {
  std::string_view name;
  FieldValue (*read)(Field&, const ShownMessage&);
};

const std::vector<Field::Kind>& Field::kinds() {
  using Shown = const ShownMessage&;
  static const std::vector<Kind> kAll{
      {"topic", [](Field&, Shown m) { return text_value(m.match.record().topic()); }},
      {"queueId", header_number<&RecordView::queue_id>},
      {"queueOffset", header_number<&RecordView::queue_offset>},
      {"commitLogOffset", header_number<&RecordView::log_offset>},
      {"storeSize", header_number<&RecordView::size>},
      {"flag", header_number<&RecordView::flag>},
      {"sysFlag", header_number<&RecordView::sys_flag>},
      {"bodyCRC", header_number<&RecordView::body_crc>},
      {"reconsumeTimes", header_number<&RecordView::reconsume_times>},
      {"preparedTransactionOffset", header_number<&RecordView::prepared_offset>},
      {"bornTimestamp", header_number<&RecordView::born_timestamp>},
      {"storeTimestamp", header_number<&RecordView::store_timestamp>},
      {"bornTime", [](Field& f, Shown m) { return f.iso_time(m.match.record().born_timestamp()); }},
      {"storeTime",
       [](Field& f, Shown m) { return f.iso_time(m.match.record().store_timestamp()); }},
      {"bornHost", [](Field& f, Shown m) { return f.host(m.match.record().born_host()); }},
      {"storeHost", [](Field& f, Shown m) { return f.host(m.match.record().store_host()); }},
      {"offsetMsgId", [](Field& f, Shown m) { return f.own(offset_msg_id_of(m.match.record())); }},
      {"msgId", [](Field&, Shown m) { return property_value(m, property::kUniqueKey); }},
      {"tags", [](Field&, Shown m) { return property_value(m, property::kTags); }},
      {"keys",
       [](Field&, Shown m) { return property_value(m, property::kKeys, ValueKind::words); }},
      {"properties",
       [](Field&, Shown m) {
         return FieldValue{ValueKind::properties, m.match.record().properties()};
       }},
      {"body", [](Field&, Shown m) { return m.text ? text_value(*m.text) : FieldValue{}; }},
      {"bodyBase64",
       [](Field&, Shown m) {
         return m.binary ? FieldValue{ValueKind::bytes, *m.binary} : FieldValue{};
       }},
      {"pending",
       [](Field&, Shown m) {
         const auto& pending = m.match.pending();
         return pending ? text_value(name_of(pending->kind)) : FieldValue{};
       }},
      {"realTopic",
       [](Field&, Shown m) {
         const auto& pending = m.match.pending();
         return pending ? text_value(pending->real_topic) : FieldValue{};
       }},
      {"realQueueId",
       [](Field&, Shown m) {
         const auto& pending = m.match.pending();
         return pending ? number_value(pending->real_queue_id) : FieldValue{};
       }},
      {"dueTimestamp",
       [](Field&, Shown m) {
         const auto& pending = m.match.pending();
         return pending && pending->due ? number_value(*pending->due) : FieldValue{};
       }},
      {"dueTime", [](Field& f, Shown m) {
         const auto& pending = m.match.pending();
         return pending && pending->due ? f.iso_time(*pending->due) : FieldValue{};
       }}};
  return kAll;
}

Field::Field(std::string name) : name_(std::move(name)) {
  if (name_.starts_with(kPropertyPrefix) && name_.size() > kPropertyPrefix.size()) {
    property_ = name_.substr(kPropertyPrefix.size());
    return;
  }
  std::vector<std::string> known;
  for (const Kind& kind : kinds()) {
    if (kind.name == name_) read_ = kind.read;
    known.emplace_back(kind.name);
  }
  if (read_ != nullptr) return;
  fail(ErrorKind::bad_input,
       "a message has no field '{}' (a property is named as properties.NAME){}", printable(name_),
       did_you_mean(name_, known));
}

FieldValue Field::of(const ShownMessage& message) {
  return read_ != nullptr ? read_(*this, message) : property_value(message, property_);
}

FieldValue Field::own(std::string text) { return text_value(text_ = std::move(text)); }

// Neighbours mostly share their host.
FieldValue Field::host(std::string_view stored) {
  if (stored != host_) {
    host_ = stored;
    text_ = Host::from_stored(stored).text();
  }
  return text_value(text_);
}

// Asking for the local time is slow, and neighbours mostly share their second.
FieldValue Field::iso_time(Timestamp time) {
  constexpr std::string_view kForm = "2025-03-01T14:05:09.000+0800";
  if (time < 0) return {};
  if (second_ != time / 1000) {
    second_ = time / 1000;
    text_ = runtime::local_time(time, "%FT%T.000%z");
    text_.size() == kForm.size() ? void(text_.insert(kForm.size() - 2, ":")) : text_.clear();
  }
  if (text_.empty()) return {};
  std::to_string(1000 + time % 1000).copy(&text_[kForm.find('.') + 1], 3, 1);
  return text_value(text_);
}

std::vector<Field> fields_named(const std::vector<std::string>& names) {
  std::vector<Field> fields;
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) {
      fail(ErrorKind::bad_input, "the field '{}' is named twice", printable(name));
    }
    fields.emplace_back(name);
  }
  return fields;
}

void write_json_value(Buffer& out, const FieldValue& value) {
  using namespace json_text;
  char* at = out.room(2 * string_room(value.content.size()));
  const auto close = [&at](std::string_view end) { at = put(at[-1] == ',' ? at - 1 : at, end); };
  switch (value.kind) {
    case ValueKind::absent:
      return out.keep(put(at, "null"));
    case ValueKind::number:
      return out.keep(put_integer(at, value.number));
    case ValueKind::text:
      return out.keep(put_string(at, value.content));
    case ValueKind::bytes:
      return out.keep(put(put_base64(put(at, "\""), value.content), "\""));
    case ValueKind::words:
      at = put(at, "[");
      for_each_piece(value.content, ' ', [&](auto word) { at = put(put_string(at, word), ","); });
      close("]");
      return out.keep(at);
    case ValueKind::properties:
      thread_local PropertyList list;
      list.clear();
      for_each_property(value.content, [](auto name, auto text) { list.set(name, text); });
      at = put(at, "{");
      for (const auto& [name, text] : list.pairs()) {
        at = put(put_string(put(put_string(at, name), ":"), text), ",");
      }
      close("}");
      return out.keep(at);
  }
}

}  // namespace mqstore
