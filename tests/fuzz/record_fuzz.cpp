#include <nlohmann/json.hpp>

#include "formats/dispatch_facts.hpp"
#include "formats/message_json_writer.hpp"
#include "formats/record_encoder.hpp"
#include "formats/utf8.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {
namespace {

void check_encoding(const RecordView& record) {
  const RecordContent content = content_of(record, false);
  std::string bytes(encoded_size(content), '\0');
  encode_record(bytes.data(), content);
  place_record(
      bytes,
      {record.queue_id(), record.queue_offset(), record.log_offset(), record.store_timestamp()},
      false);

  RecordView again;
  require(again.parse(bytes) == Defect::none, "an encoded record parses");
  require(again.check(bytes, record.log_offset()) != Defect::bad_body_crc, "its CRC is right");
  require(again.topic() == record.topic() && again.properties() == record.properties(),
          "topic and properties survive");
  const auto up_to_topic = [](const RecordView& view) {
    return std::string_view(&view.bytes()[record_layout::kQueueIdAt],
                            view.body().data() + view.body().size());
  };
  require(up_to_topic(again) == up_to_topic(record), "header and body survive");
}

void check_printing(const RecordView& record) {
  Buffer line;
  MessageJsonWriter().write(line, record, MessageJsonWriter::Body{record.body()});
  const auto printed = nlohmann::json::parse(line.view());
  require(printed.at("queueOffset") == record.queue_offset().value, "numbers are printed in full");
  require(
      is_utf8(record.body()) ? printed.at("body") == record.body() : printed.contains("bodyBase64"),
      "the body is printed as it is");
  const std::string shown = printable(record.topic());
  require(is_utf8(shown) && shown.find('\x1B') == std::string::npos,
          "text cannot drive a terminal");
}

void dispatch(const RecordView& record) {
  const DispatchProperties properties(record.properties());
  (void)queue_entry_for(record, properties, std::vector<std::int64_t>{1000, 5000});
  for_each_key(properties, [](std::string_view key) { require(!key.empty(), "no key is empty"); });
  for_each_fan_out(record, properties, [](std::string_view, std::int32_t, QueueOffset) {});
}

}  // namespace

/// The input as one record. Its CRCs need not hold, since no fuzzer would get past them.
void test_one(std::string_view input) {
  RecordView record;
  if (record.parse(input) != Defect::none) return;
  const bool is_in_reach =
      record.log_offset().value >= 0 && record.log_offset().value < INT64_MAX / 2;
  if (is_in_reach) {
    (void)record.check(input, record.log_offset());
    check_encoding(record);
  }
  check_printing(record);
  dispatch(record);
}

}  // namespace mqstore::fuzz
