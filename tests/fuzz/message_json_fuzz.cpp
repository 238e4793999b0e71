#include "formats/message_json_reader.hpp"
#include "formats/message_json_writer.hpp"
#include "formats/properties.hpp"
#include "formats/record_encoder.hpp"
#include "formats/utf8.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {
namespace {

std::string padded(std::string_view line) {
  return std::string(line) + std::string(MessageJsonReader::kPaddingBytes, '"');
}

std::string dump_line(const MessageDraft& draft) {
  const RecordContent content{.topic = draft.topic,
                              .body = draft.body,
                              .properties = draft.properties,
                              .flag = draft.flag,
                              .born_host = draft.born_host.value_or(Host())};
  std::string bytes(encoded_size(content), '\0');
  encode_record(bytes.data(), content);
  place_record(bytes, {}, false);
  RecordView record;
  require(record.parse(bytes) == Defect::none, "an encoded record parses");
  Buffer line;
  MessageJsonWriter().write(line, record, MessageJsonWriter::Body{record.body()});
  return std::string(line.view());
}

}  // namespace

/// The input as a line for `append`. What it takes must survive `dump | append`.
void test_one(std::string_view input) {
  static MessageJsonReader first_reader({}), second_reader({});
  const std::string first_text = padded(input);
  MessageDraft first, second;
  if (!accepts([&] { first = first_reader.read({first_text.data(), input.size()}); })) return;
  require(is_utf8(first.topic) && is_utf8(first.properties), "only a body may be binary");
  if (first.topic.empty() || first.topic.size() > INT8_MAX ||
      first.properties.size() > kMaxPropertiesBytes) {
    return;  // The writer refuses these.
  }

  const std::string line = dump_line(first), second_text = padded(line);
  require(accepts([&] {
            second = second_reader.read({second_text.data(), line.size() - 1});
          }),
          "a dumped line is taken");
  require(second.topic == first.topic && second.body == first.body && second.flag == first.flag,
          "topic, body and flag survive");
  require(decode_properties(second.properties) == decode_properties(first.properties),
          "properties survive");
  require(second.born_host.value().stored() == first.born_host.value_or(Host()).stored(),
          "hosts survive");
}

}  // namespace mqstore::fuzz
