#include "formats/message_json_writer.hpp"

#include <algorithm>

#include "formats/base64.hpp"
#include "formats/host.hpp"
#include "formats/json_text.hpp"
#include "formats/properties.hpp"
#include "formats/unique_key.hpp"

namespace mqstore {
namespace {

using json_text::put_integer;
using json_text::put_string;

/// Field names, numbers, hosts and the offset id together stay well below this.
constexpr std::size_t kFixedRoom = 1024;

char* put_body(char* out, const MessageJsonWriter::Body& body) {
  if (!body.force_base64) {
    if (char* end = json_text::put_string_if_utf8(put(out, ",\"body\":"), body.bytes)) return end;
  }
  return put(put_base64(put(out, ",\"bodyBase64\":\""), body.bytes), "\"");
}

}  // namespace

[[gnu::noinline]] void MessageJsonWriter::HostText::update(std::string_view host) {
  stored = host;
  text = Host::from_stored(host).text();
  hex.resize(2 * host.size());
  write_hex(hex.data(), host);
}

void MessageJsonWriter::collect_properties(std::string_view encoded) {
  properties_.clear();
  std::string_view unique_key, tags, keys;
  for_each_property(encoded, [&](std::string_view name, std::string_view value) {
    if (name == property::kUniqueKey) unique_key = value;
    if (name == property::kTags) tags = value;
    if (name == property::kKeys) keys = value;
    properties_.set(name, value);
  });
  unique_key_ = unique_key;
  tags_ = tags;
  keys_ = keys;
}

char* MessageJsonWriter::put_shortcuts(char* out, const RecordView& record) const {
  if (!unique_key_.empty()) out = put_string(put(out, ",\"msgId\":"), unique_key_);
  out = put_short(put(out, ",\"offsetMsgId\":\""), store_host_.hex);
  out = put(write_offset_digits(out, record), "\"");
  if (!tags_.empty()) out = put_string(put(out, ",\"tags\":"), tags_);
  if (!keys_.empty()) {
    out = put(out, ",\"keys\":[");
    for_each_piece(keys_, ' ', [&](std::string_view key) { out = put(put_string(out, key), ","); });
    out = put(out[-1] == ',' ? out - 1 : out, "]");
  }
  return out;
}

char* MessageJsonWriter::put_numbers_and_hosts(char* out, const RecordView& record) const {
  out = put_integer(put(out, ",\"flag\":"), record.flag());
  out = put_integer(put(out, ",\"sysFlag\":"), record.sys_flag());
  out = put_integer(put(out, ",\"bodyCRC\":"), record.body_crc());
  out = put_integer(put(out, ",\"bornTimestamp\":"), record.born_timestamp());
  out = put_short(put(out, ",\"bornHost\":\""), born_host_.text);
  out = put_integer(put(out, "\",\"storeTimestamp\":"), record.store_timestamp());
  out = put_short(put(out, ",\"storeHost\":\""), store_host_.text);
  out = put_integer(put(out, "\",\"reconsumeTimes\":"), record.reconsume_times());
  return put_integer(put(out, ",\"preparedTransactionOffset\":"), record.prepared_offset());
}

char* MessageJsonWriter::put_properties(char* out) const {
  out = put(out, ",\"properties\":{");
  for (const auto& [name, value] : properties_.pairs()) {
    out = put(put_string(put(put_string(out, name), ":"), value), ",");
  }
  return put(properties_.pairs().empty() ? out : out - 1, "}");
}

void MessageJsonWriter::write(Buffer& out, const RecordView& record, std::optional<Body> body,
                              std::string_view extra_fields) {
  collect_properties(record.properties());
  if (!is_same_text(record.born_host(), born_host_.stored)) born_host_.update(record.born_host());
  if (!is_same_text(record.store_host(), store_host_.stored))
    store_host_.update(record.store_host());
  // Properties count twice, since three of them are repeated.
  const std::size_t text_bytes =
      record.topic().size() + 2 * record.properties().size() + (body ? body->bytes.size() : 0);
  char* at = out.room(kFixedRoom + json_text::string_room(text_bytes) + extra_fields.size());

  at = put_string(put(at, "{\"topic\":"), record.topic());
  at = put_integer(put(at, ",\"queueId\":"), record.queue_id());
  at = put_integer(put(at, ",\"queueOffset\":"), record.queue_offset().value);
  at = put_integer(put(at, ",\"commitLogOffset\":"), record.log_offset().value);
  at = put_integer(put(at, ",\"storeSize\":"), record.size());
  at = put_shortcuts(at, record);
  at = put_numbers_and_hosts(at, record);
  at = put_short(put_properties(at), extra_fields);
  if (body) at = put_body(at, *body);
  out.keep(put(at, "}\n"));
}

}  // namespace mqstore
