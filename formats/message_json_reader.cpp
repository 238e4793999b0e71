#include "formats/message_json_reader.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/base64.hpp"
#include "formats/failure.hpp"
#include "formats/filter/java_numbers.hpp"
#include "formats/properties.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

using namespace std::string_view_literals;
using simdjson::ondemand::json_type;
using Value = simdjson::ondemand::value;

static_assert(MessageJsonReader::kPaddingBytes >= simdjson::SIMDJSON_PADDING);

/// What `dump` says about where a message was. A new record gets its own.
constexpr std::array kIgnoredFields{"queueOffset"sv, "commitLogOffset"sv, "storeSize"sv,
                                    "offsetMsgId"sv, "bodyCRC"sv,         "pending"sv,
                                    "realTopic"sv,   "realQueueId"sv,     "dueTimestamp"sv};

[[noreturn]] void reject(std::string_view field, std::string_view expected) {
  fail(ErrorKind::bad_input, "'{}' must be {}", printable(field.substr(0, 80)), expected);
}

/// The first quote or backslash of a string; one without escapes is then used where it lies.
/// `start` follows the opening quote. The parser has seen the closing one, and padding follows.
const char* end_of_plain(const char* start) {
  static_assert(MessageJsonReader::kPaddingBytes >= kByteBlockSize);
  for (const char* at = start;; at += kByteBlockSize) {
    const auto block = load_native<ByteBlock>(at);
    if (const unsigned stops = bits_of((block == '"') | (block == '\\')))
      return at + lowest_bit(stops);
  }
}

std::string_view name_of(simdjson::ondemand::field& field) {
  const char* start = field.key().raw();
  const char* end = end_of_plain(start);
  return *end == '"' ? std::string_view(start, end) : field.unescaped_key().value();
}

template <typename Visit>
void for_each_field(simdjson::ondemand::object object, Visit visit) {
  for (auto result : object) {
    if (result.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(result.error());
    simdjson::ondemand::field& field = result.value_unsafe();
    const std::string_view name = name_of(field);
    visit(name, field.value());
  }
}

/// `value` is a string.
std::string_view string_of(Value& value) {
  const char* start = value.raw_json_token().data() + 1;
  const char* end = end_of_plain(start);
  if (*end != '"') return value.get_string();
  std::ignore = value.get_raw_json_string();  // Tells the parser that the value has been read.
  return {start, end};
}

std::string_view text_of(Value& value, std::string_view field) {
  if (value.type() != json_type::string) reject(field, "a string");
  return string_of(value);
}

bool is_null(Value& value) {
  return value.type() == json_type::null && trim(value.raw_json_token()) == "null";
}

/// Table tools write a whole number as "1", 1.0 or 1e3. Nothing for one that may have been rounded.
std::optional<std::int64_t> respelled_integer_of(Value& value) {
  const std::string_view text =
      value.type() == json_type::string ? string_of(value) : trim(value.raw_json_token());
  if (text.find_first_not_of("0123456789+-.eE") != std::string_view::npos) return std::nullopt;
  if (text.find_first_of("eE") == std::string_view::npos) {
    std::string_view fraction = text;
    const auto whole = parse_decimal(take_until(fraction, '.'));
    return fraction.find_first_not_of('0') == std::string_view::npos ? whole : std::nullopt;
  }
  const auto real = parse_java_double(text);
  if (!real || std::abs(*real) >= 0x1p53 || *real != std::trunc(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

template <typename Int>
Int integer_of(Value& value, std::string_view field) {
  std::int64_t number = 0;
  bool is_whole = value.get_int64().get(number) == simdjson::SUCCESS;
  if (!is_whole) {
    const auto respelled = respelled_integer_of(value);
    is_whole = respelled.has_value();
    number = respelled.value_or(0);
  }
  if (!is_whole || number != static_cast<Int>(number)) {
    reject(field, fmt::format("a whole number that fits {} bits", 8 * sizeof(Int)));
  }
  return static_cast<Int>(number);
}

/// A string's text, or a number or boolean as it is spelled.
std::string_view scalar_of(Value& value, std::string_view field) {
  const json_type type = value.type();
  if (type == json_type::string) return string_of(value);
  const std::string_view token = trim(value.raw_json_token());
  if (type == json_type::null && token == "null") return {};
  const bool valid = type == json_type::number ? value.get_double().error() == simdjson::SUCCESS
                                               : value.get_bool().error() == simdjson::SUCCESS;
  if (!valid) reject(field, "a string, a number or a boolean");
  return token;
}

bool are_same_keys(std::string_view a, std::string_view b) {
  if (b.empty()) return a.find_first_not_of(' ') == std::string_view::npos;
  const auto take_key = [](std::string_view& keys) {
    keys.remove_prefix(std::min(keys.find_first_not_of(' '), keys.size()));
    return take_until(keys, ' ');
  };
  while (!a.empty() || !b.empty()) {
    if (take_key(a) != take_key(b)) return false;
  }
  return true;
}

/// Names the usual ways in which a file is JSON but not JSON Lines.
[[noreturn]] void reject_line(std::string_view line, simdjson::error_code error) {
  std::string_view why = simdjson::error_message(error);
  if (line.substr(0, 2).find('\0') != std::string_view::npos) {
    why = "the text looks like UTF-16; convert it with: iconv -f UTF-16LE -t UTF-8";
  } else if (error == simdjson::UTF8_ERROR) {
    why = "the text is not UTF-8; convert it with iconv, or put binary data in bodyBase64";
  } else if (trim(line).starts_with('[')) {
    why = "this is a JSON array; give one object per line, for example with: jq -c '.[]'";
  } else if (!trim(line).starts_with('{')) {
    why = "it does not start with '{'; for one body per line, give -t TOPIC or --input lines";
  } else if (!trim(line).ends_with('}')) {
    why =
        "the object does not end on this line; if the JSON is pretty-printed, pass it through: "
        "jq -c .";
  }
  fail(ErrorKind::bad_input, "not a JSON object on one line: {}", why);
}

}  // namespace

class MessageJsonReader::Parser {
 public:
  explicit Parser(MessageOverrides overrides) : overrides_(std::move(overrides)) {}

  const MessageDraft& read(std::string_view line) {
    draft_ = empty_draft_;
    properties_.clear();
    for (auto* shortcut : {&unique_key_, &tags_, &keys_}) shortcut->reset();
    has_body_ = has_null_body_ = false;
    try {
      simdjson::ondemand::document document =
          parser_.iterate(line.data(), line.size(), line.size() + kPaddingBytes);
      for_each_field(document.get_object(),
                     [this](auto name, Value& value) { read_field(name, value); });
      if (document.current_location().error() == simdjson::SUCCESS) {
        fail(ErrorKind::bad_input, "there is more text after the object; give one object per line");
      }
    } catch (const simdjson::simdjson_error& error) {
      reject_line(line, error.error());
    }
    complete();
    return draft_;
  }

 private:
  /// Hosts rarely change from one line to the next, so the last one is kept.
  class HostCache {
   public:
    const Host& parse(std::string_view text) {
      if (text.empty() || text != text_) {
        host_ = Host::parse(text);
        text_ = text;
      }
      return host_;
    }

   private:
    std::string text_;
    Host host_;
  };

  void read_field(std::string_view name, Value& value) {
    if (is_null(value)) {
      has_null_body_ |= name == "body";
      return require_known(name);
    }
    if (name == "body") return read_body(value);
    if (!read_content(name, value) && !read_header(name, value)) {
      require_known(name);
      draft_.is_dumped |= name == "commitLogOffset";
      scalar_of(value, name);
    }
  }

  bool read_content(std::string_view name, Value& value) {
    if (name == "topic") {
      draft_.topic = text_of(value, name);
    } else if (name == "tags") {
      tags_ = text_of(value, name);
    } else if (name == "keys") {
      read_keys(value);
    } else if (name == "msgId") {
      unique_key_ = text_of(value, name);
    } else if (name == "properties") {
      read_properties(value);
    } else if (name == "bodyBase64") {
      if (!decode_base64(text_of(value, name), decoded_body_)) reject(name, "Base64");
      set_body(decoded_body_);
    } else {
      return false;
    }
    return true;
  }

  bool read_header(std::string_view name, Value& value) {
    if (name == "queueId") {
      draft_.queue_id = integer_of<std::int32_t>(value, name);
    } else if (name == "flag") {
      draft_.flag = integer_of<std::int32_t>(value, name);
    } else if (name == "sysFlag") {
      draft_.sys_flag = integer_of<std::int32_t>(value, name);
    } else if (name == "bornTimestamp") {
      draft_.born_timestamp = integer_of<Timestamp>(value, name);
    } else if (name == "storeTimestamp") {
      draft_.store_timestamp = integer_of<Timestamp>(value, name);
    } else if (name == "bornHost") {
      draft_.born_host = born_host_.parse(text_of(value, name));
    } else if (name == "storeHost") {
      draft_.store_host = store_host_.parse(text_of(value, name));
    } else if (name == "reconsumeTimes") {
      draft_.reconsume_times = integer_of<std::int32_t>(value, name);
    } else if (name == "preparedTransactionOffset") {
      draft_.prepared_offset = integer_of<std::int64_t>(value, name);
    } else {
      return false;
    }
    return true;
  }

  static void require_known(std::string_view name) {
    constexpr std::string_view kFields =
        "topic body bodyBase64 tags keys msgId properties queueId flag sysFlag bornTimestamp "
        "bornHost storeTimestamp storeHost reconsumeTimes preparedTransactionOffset";
    if (std::find(kIgnoredFields.begin(), kIgnoredFields.end(), name) != kIgnoredFields.end())
      return;
    if (is_among(name, kFields)) return;
    fail(ErrorKind::bad_input, "unknown field '{}'; a message has: {}",
         printable(name.substr(0, 80)), kFields);
  }

  void set_body(std::string_view body) {
    if (std::exchange(has_body_, true)) {
      fail(ErrorKind::bad_input, "there are two bodies; give 'body' or 'bodyBase64', once");
    }
    draft_.body = body;
  }

  void read_body(Value& value) {
    const json_type type = value.type();
    set_body(type == json_type::string ? string_of(value) : json_of(value, type));
  }

  std::string_view json_of(Value& value, json_type type) {
    std::string_view text = value.raw_json_token();
    if (type == json_type::object) text = value.get_object().value().raw_json();
    if (type == json_type::array) text = value.get_array().value().raw_json();
    text = trim(text);
    // The parser above checks only what it is asked for.
    if (body_checker_.max_depth() != kMaxBodyDepth || body_checker_.capacity() < text.size()) {
      if (body_checker_.allocate(text.size(), kMaxBodyDepth) != simdjson::SUCCESS)
        throw std::bad_alloc();
    }
    const auto error = body_checker_.parse(text.data(), text.size(), false).error();
    if (error == simdjson::DEPTH_ERROR) {
      fail(ErrorKind::bad_input, "the body is nested deeper than the limit of {}", kMaxBodyDepth);
    }
    if (error != simdjson::SUCCESS) {
      fail(ErrorKind::bad_input, "the body is not valid JSON: {}", simdjson::error_message(error));
    }
    return text;
  }

  void read_keys(Value& value) {
    if (value.type() == json_type::string) {
      keys_ = string_of(value);
      return;
    }
    if (value.type() != json_type::array) reject("keys", "a string or an array of strings");
    joined_keys_.clear();
    for (Value element : value.get_array()) {
      const std::string_view key = scalar_of(element, "keys");
      if (key.find(' ') != std::string_view::npos) {
        fail(ErrorKind::bad_input, "key '{}' holds a space, where RocketMQ would split it",
             printable(key.substr(0, 80)));
      }
      if (!joined_keys_.empty() && !key.empty()) joined_keys_ += ' ';
      joined_keys_ += key;
    }
    keys_ = joined_keys_;
  }

  void read_properties(Value& value) {
    if (value.type() != json_type::object) reject("properties", "an object");
    for_each_field(value.get_object(),
                   [this](auto name, Value& one) { properties_.set(name, scalar_of(one, name)); });
  }

  void complete() {
    if (overrides_.topic) draft_.topic = *overrides_.topic;
    if (overrides_.queue_id) draft_.queue_id = overrides_.queue_id;
    if (draft_.topic.empty()) fail(ErrorKind::bad_input, "there is no topic; give 'topic' or -t");
    if (!has_body_ && has_null_body_) set_body("null");
    if (!has_body_) fail(ErrorKind::bad_input, "there is no body; give 'body' or 'bodyBase64'");
    if (tags_) properties_.set(property::kTags, *tags_);
    if (keys_ && !are_same_keys(*keys_, properties_.get(property::kKeys))) {
      properties_.set(property::kKeys, *keys_);
    }
    if (unique_key_) properties_.set(property::kUniqueKey, *unique_key_);
    for (const auto& [name, value] : overrides_.properties) properties_.set(name, value);
    draft_.properties = properties_.encode();
  }

  MessageOverrides overrides_;
  simdjson::ondemand::parser parser_;
  simdjson::dom::parser body_checker_;
  MessageDraft draft_, empty_draft_;  // Copying one is quicker than making one.
  PropertyList properties_;
  std::optional<std::string_view> unique_key_, tags_, keys_;
  std::string joined_keys_, decoded_body_;
  HostCache born_host_, store_host_;
  bool has_body_ = false, has_null_body_ = false;
};

MessageJsonReader::MessageJsonReader(MessageOverrides overrides)
    : parser_(std::make_unique<Parser>(std::move(overrides))) {}
MessageJsonReader::MessageJsonReader(MessageJsonReader&&) noexcept = default;
MessageJsonReader::~MessageJsonReader() = default;

const MessageDraft& MessageJsonReader::read(std::string_view line) { return parser_->read(line); }

}  // namespace mqstore
