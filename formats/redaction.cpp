#include "formats/redaction.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <unordered_set>

#include "formats/batch_body.hpp"
#include "formats/compression.hpp"
#include "formats/properties.hpp"
#include "formats/record_encoder.hpp"
#include "formats/topic_names.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

constexpr char kFiller = 'x';

/// Those that hold only numbers, switches, tags, or names of topics, groups and clusters.
constexpr std::string_view kHarmlessProperties =
    "TAGS WAIT DELAY RETRY_TOPIC REAL_TOPIC REAL_QID TRAN_MSG PGROUP MIN_OFFSET MAX_OFFSET "
    "RECONSUME_TIME MAX_RECONSUME_TIMES CONSUME_START_TIME TRACE_ON CLUSTER MSG_REGION MSG_TYPE "
    "INNER_NUM INNER_BASE INNER_MULTI_DISPATCH INNER_MULTI_QUEUE_OFFSET DUP_INFO POP_CK "
    "POP_CK_OFFSET 1ST_POP_TIME CHECK_IMMUNITY_TIME_IN_SECONDS TRAN_PREPARED_QUEUE_OFFSET "
    "TRANSACTION_CHECK_TIMES TIMER_DELAY_SEC TIMER_DELAY_MS TIMER_DELIVER_MS TIMER_DELAY_LEVEL "
    "TIMER_ENQUEUE_MS TIMER_DEQUEUE_MS TIMER_ROLL_TIMES TIMER_OUT_MS BORN_TIMESTAMP "
    "DLQ_ORIGIN_TOPIC __LITE_TOPIC _SYS_MSG_PRIORITY_";
/// These hold an address, and link the copies of one message.
constexpr std::string_view kIdProperties =
    "UNIQ_KEY __transactionId__ ORIGIN_MESSAGE_ID DLQ_ORIGIN_MESSAGE_ID";

std::unordered_set<std::string_view> set_of_words(std::string_view words) {
  std::unordered_set<std::string_view> set;
  for_each_piece(words, ' ', [&set](std::string_view word) { set.insert(word); });
  return set;
}

/// SipHash-2-4. Taking a keyed hash from OpenSSL would make every command load that library.
std::uint64_t keyed_hash(std::array<std::uint64_t, 2> key, std::string_view text) {
  std::array<std::uint64_t, 4> v{key[0] ^ 0x736F6D6570736575, key[1] ^ 0x646F72616E646F6D,
                                 key[0] ^ 0x6C7967656E657261, key[1] ^ 0x7465646279746573};
  const auto rounds = [&v](int count) {
    for (; count > 0; --count) {
      v[0] += v[1];
      v[2] += v[3];
      v[1] = std::rotl(v[1], 13) ^ v[0];
      v[3] = std::rotl(v[3], 16) ^ v[2];
      v[0] = std::rotl(v[0], 32) + v[3];
      v[2] += v[1];
      v[1] = std::rotl(v[1], 17) ^ v[2];
      v[3] = std::rotl(v[3], 21) ^ v[0];
      v[2] = std::rotl(v[2], 32);
    }
  };
  for (std::size_t at = 0; at <= text.size(); at += 8) {
    const std::string_view piece = text.substr(at, 8);
    std::uint64_t word = piece.size() < 8 ? std::uint64_t{text.size()} << 56 : 0;
    for (std::size_t i = 0; i < piece.size(); ++i) {
      word |= std::uint64_t{static_cast<unsigned char>(piece[i])} << (8 * i);
    }
    v[3] ^= word;
    rounds(2);
    v[0] ^= word;
  }
  v[2] ^= 0xFF;
  rounds(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/// Op records and pop's checkpoints and acks hold offsets, and names of topics and groups. A
/// stand-in has nothing of a message.
bool has_brokers_body(const RecordView& record) {
  const std::string_view topic = record.topic();
  const bool is_parked = topic == topic_name::kTimer || topic == topic_name::kSchedule;
  return topic == topic_name::kHalfOp || record.is_from_repair() ||
         is_revive_topic(is_parked ? find_property(record.properties(), property::kRealTopic)
                                   : topic);
}

Host zeros_like(const Host& host) {
  return Host::from_stored(std::string(host.stored().size(), '\0'));
}

std::span<char> writable(std::span<char> whole, std::string_view part) {
  return whole.subspan(static_cast<std::size_t>(part.data() - whole.data()), part.size());
}

}  // namespace

const RecordView& Redactor::redact(const RecordView& record) {
  RecordContent content = content_of(record, record.has_property_crc());
  redact_body(record);
  properties_ = content.properties;
  redact_properties(properties_);
  content.body = body_;
  content.properties = properties_;
  content.born_host = zeros_like(content.born_host);
  content.store_host = zeros_like(content.store_host);

  bytes_.resize(encoded_size(content));
  encode_record(bytes_.data(), content);
  place_record(
      bytes_,
      {record.queue_id(), record.queue_offset(), record.log_offset(), record.store_timestamp()},
      content.property_crc);
  std::ignore = redacted_.parse(bytes_);
  return redacted_;
}

void Redactor::redact_body(const RecordView& record) {
  if (has_brokers_body(record)) {
    body_ = record.body();
    return;
  }
  try {
    // `body_` serves as scratch space.
    plain_ = plain_body(record.sys_flag(), record.body(), body_);
    if ((record.sys_flag() & sys_flag::kNeedsUnwrap) != 0) {
      redact_batch(plain_);
    } else {
      plain_.assign(plain_.size(), kFiller);
    }
    compress(compression_of(record.sys_flag()), plain_, body_);
  } catch (const Error&) {
    body_.assign(record.body().size(), kFiller);  // It is not what its flags say.
  }
}

void Redactor::redact_batch(std::string& batch) const {
  std::string redacted, properties;
  for (const BatchMember& member : decode_batch_body(batch)) {
    properties = member.properties;
    redact_properties(properties);
    append_batch_member(redacted,
                        {member.flag, std::string(member.body.size(), kFiller), properties});
  }
  batch = std::move(redacted);
}

// Not through for_each_property(), which passes over malformed pairs. Those may be private too.
void Redactor::redact_properties(std::span<char> encoded) const {
  static const auto kHarmless = set_of_words(kHarmlessProperties),
                    kIds = set_of_words(kIdProperties);
  for_each_piece({encoded.data(), encoded.size()}, kValueEnd, [&](std::string_view pair) {
    const std::size_t name_end = pair.find(kNameEnd);
    const bool has_name = name_end != std::string_view::npos;
    const std::string_view name = pair.substr(0, has_name ? name_end : 0);
    const std::string_view value = pair.substr(has_name ? name_end + 1 : 0);
    if (kHarmless.contains(name)) return;
    if (kIds.contains(name)) return replace_id(writable(encoded, value));
    if (name == property::kTimerCancels) {
      // A UNIQ_KEY, in some releases after its topic and a plus sign.
      const std::string topic(
          find_property({encoded.data(), encoded.size()}, property::kRealTopic));
      const std::size_t kept = value.starts_with(topic + '+') ? topic.size() + 1 : 0;
      return replace_id(writable(encoded, value.substr(kept)));
    }
    for (char& c : writable(encoded, value)) {
      if (c != ' ' || name != property::kKeys) c = kFiller;
    }
  });
}

void Redactor::replace_id(std::span<char> id) const {
  const std::string original(id.data(), id.size());
  std::uint64_t digits = 0;
  for (std::size_t at = 0; at < id.size(); ++at, digits >>= 4) {
    if (at % 16 == 0) digits = keyed_hash({secret_[0] + at, secret_[1]}, original);
    id[at] = "0123456789ABCDEF"[digits % 16];
  }
}

}  // namespace mqstore
