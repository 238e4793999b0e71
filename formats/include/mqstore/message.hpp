#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "mqstore/position.hpp"

namespace mqstore {

/// RocketMQ keeps the tag in "TAGS", space-separated keys in "KEYS" and the id in "UNIQ_KEY".
using Properties = std::map<std::string, std::string, std::less<>>;

enum class Compression { none, zlib, lz4, zstd };

/// A message to store or send. Only the topic and the body are needed.
struct Message {
  std::string topic;
  std::string body;                         ///< Any bytes, not compressed.
  std::optional<std::int32_t> queue_id;     ///< Absent: the writer or producer chooses.
  Properties properties;                    ///< A missing "UNIQ_KEY" is generated.
  std::int32_t flag = 0;                    ///< The application's own.
  std::int32_t sys_flag = 0;                ///< RocketMQ's; a compression bit here is honoured.
  std::optional<Timestamp> born_timestamp;  ///< Absent: now.
  /// "1.2.3.4:5" or "[::1]:5". Empty: WriterOptions::store_host. A broker sets its own.
  std::string born_host;
  std::int32_t reconsume_times = 0;
  std::int64_t prepared_transaction_offset = 0;
};

/// A message as read from a store. It owns its bytes, and its queue id and born time are set.
struct StoredMessage : Message {
  QueueOffset queue_offset;
  LogOffset log_offset;
  std::int32_t store_size = 0;
  std::int32_t body_crc = 0;
  Timestamp store_timestamp = 0;
  std::string store_host;
  std::string offset_msg_id;
};

}  // namespace mqstore
