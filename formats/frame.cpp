#include "formats/frame.hpp"

#include <simdjson.h>

#include "formats/failure.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kLengthBytes = 4, kPrefixBytes = 8, kUsualHeaderBytes = 512;
constexpr std::uint32_t kJsonHeader = 0, kBinaryHeader = 1, kHeaderLengthMask = 0xFFFFFF;
constexpr int kHeaderTypeShift = 24;
constexpr std::uint8_t kLanguageCpp = 1;

template <typename Length>
void append_sized(std::string& out, std::string_view text) {
  append_be(out, static_cast<Length>(text.size()));
  out += text;
}

std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) fail(ErrorKind::bad_input, "the frame's header is truncated");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

template <typename Int>
Int take_integer(std::string_view& bytes) {
  return load_be<Int>(take_bytes(bytes, sizeof(Int)).data());
}

template <typename Length>
std::string_view take_sized(std::string_view& bytes) {
  const auto count = take_integer<Length>(bytes);
  return take_bytes(bytes, count);
}

FrameHeader decode_binary_header(std::string_view bytes) {
  FrameHeader header;
  header.code = take_integer<std::int16_t>(bytes);
  take_bytes(bytes, sizeof kLanguageCpp);
  header.version = take_integer<std::int16_t>(bytes);
  header.opaque = take_integer<std::int32_t>(bytes);
  header.flag = take_integer<std::int32_t>(bytes);
  header.remark = take_sized<std::uint32_t>(bytes);
  for (std::string_view fields = take_sized<std::uint32_t>(bytes); !fields.empty();) {
    const std::string_view name = take_sized<std::uint16_t>(fields);
    const std::string_view value = take_sized<std::uint32_t>(fields);
    if (!value.empty()) header.fields.emplace_back(name, value);
  }
  return header;
}

std::int32_t integer_member(simdjson::dom::object object, const char* name) {
  std::int64_t value = 0;
  if (object[name].get(value) != simdjson::SUCCESS || !std::in_range<std::int32_t>(value)) {
    fail(ErrorKind::bad_input, "the frame's header has no 32-bit '{}'", name);
  }
  return static_cast<std::int32_t>(value);
}

// This is a hot path: 5.x answers in JSON, and the reply to a batch lists an id for each message.
FrameHeader decode_json_header(std::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::object object, fields;
  if (const auto error = parser.parse(text.data(), text.size()).get(object)) {
    fail(ErrorKind::bad_input, "the frame's header is not a JSON object: {}",
         simdjson::error_message(error));
  }
  FrameHeader header{
      .code = integer_member(object, "code"),
      .flag = integer_member(object, "flag"),
      .opaque = integer_member(object, "opaque"),
      .version = object["version"].is_int64() ? integer_member(object, "version") : 0};
  std::string_view value;
  if (object["remark"].get(value) == simdjson::SUCCESS) header.remark = value;
  if (object["extFields"].get(fields) != simdjson::SUCCESS) return header;
  for (const auto field : fields) {
    if (field.value.get(value) == simdjson::SUCCESS) header.fields.emplace_back(field.key, value);
  }
  return header;
}

}  // namespace

std::string_view FrameHeader::field(std::string_view name) const {
  for (const auto& [candidate, value] : fields) {
    if (candidate == name) return value;
  }
  return {};
}

std::string encode_frame(const FrameHeader& header, std::string_view body) {
  std::string out;
  out.reserve(kUsualHeaderBytes + body.size());
  out.resize(kPrefixBytes);
  append_be(out, static_cast<std::int16_t>(header.code));
  append_be(out, kLanguageCpp);
  append_be(out, static_cast<std::int16_t>(header.version));
  append_be(out, header.opaque);
  append_be(out, header.flag);
  append_sized<std::uint32_t>(out, header.remark);

  const std::size_t fields_at = out.size() + kLengthBytes;
  out.resize(fields_at);
  for (const auto& [name, value] : header.fields) {
    if (value.empty()) continue;
    append_sized<std::uint16_t>(out, name);
    append_sized<std::uint32_t>(out, value);
  }
  store_be(&out[fields_at - kLengthBytes], static_cast<std::uint32_t>(out.size() - fields_at));
  store_be(&out[kLengthBytes], (kBinaryHeader << kHeaderTypeShift) |
                                   static_cast<std::uint32_t>(out.size() - kPrefixBytes));
  out += body;
  store_be(out.data(), static_cast<std::uint32_t>(out.size() - kLengthBytes));
  return out;
}

std::optional<Frame> take_frame(std::string_view& stream) {
  if (stream.size() < kLengthBytes) return std::nullopt;
  const std::size_t frame_bytes = kLengthBytes + load_be<std::uint32_t>(stream.data());
  if (frame_bytes < kPrefixBytes || frame_bytes > kMaxFrameBytes) {
    fail(ErrorKind::bad_input, "a frame claims {} bytes; frames have {} to {}", frame_bytes,
         kPrefixBytes, kMaxFrameBytes);
  }
  if (stream.size() < frame_bytes) return std::nullopt;

  std::string_view rest = take_bytes(stream, frame_bytes).substr(kLengthBytes);
  const auto type_and_length = take_integer<std::uint32_t>(rest);
  const std::uint32_t type = type_and_length >> kHeaderTypeShift;
  if (type != kJsonHeader && type != kBinaryHeader) {
    fail(ErrorKind::bad_input, "a frame has the unknown header type {}", type);
  }
  const std::string_view header = take_bytes(rest, type_and_length & kHeaderLengthMask);
  return Frame{type == kJsonHeader ? decode_json_header(header) : decode_binary_header(header),
               std::string(rest)};
}

}  // namespace mqstore
