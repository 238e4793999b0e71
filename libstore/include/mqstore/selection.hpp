#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mqstore/position.hpp"

namespace mqstore {

/// Which messages to read. A message must meet every condition; one that is empty is no condition.
struct Selection {
  std::string topic;
  std::optional<std::int32_t> queue_id;
  std::optional<QueueOffset> from_offset;  ///< In each queue.
  std::optional<Timestamp> begin, end;     ///< Store times, both inclusive.
  std::string key;                         ///< "UNIQ_KEY" or one of "KEYS", exactly.
  std::string id;                          ///< "UNIQ_KEY" or an offset message id.
  std::optional<LogOffset> at;             ///< Where the record starts.
  std::string tags;                        ///< A consumer's tag expression: "A || B".
  std::string where;                       ///< A consumer's SQL92 expression.
  std::string grep;                        ///< An RE2 expression, sought in the plain body.
  std::string unconsumed_by;               ///< A group: its backlog, retry topics included.

  /// Delayed, timer and half messages that still wait. `topic` and `queue_id` then also match where
  /// a message is bound.
  bool pending = false;
  bool unpack = false;           ///< Takes each message of an inner batch on its own.
  bool include_repairs = false;  ///< Also takes the fillers and stand-ins that a repair wrote.
  bool scan = false;             ///< Uses no queue, index or search by time.

  std::optional<std::int64_t> last;   ///< Only the newest so many, still in log order.
  std::optional<std::int64_t> limit;  ///< Only the first so many, of the `last` if that is set.

  /// More values beside `topic`, `key` and `unconsumed_by`, which must then be set. One topic, one
  /// key and the backlog of one group are enough for a message, which is taken once.
  std::vector<std::string> other_topics, other_keys, other_groups;
  std::string encoding;  ///< The character set of the bodies, such as "GBK". Empty is UTF-8.
};

/// What a selection met on its way. Each damaged place and body is also told as a warning.
struct SelectionSummary {
  std::int64_t messages = 0;
  std::int64_t damaged_places = 0;
  std::int64_t undecodable_bodies = 0;  ///< They do not decompress or unpack, and come as stored.
  std::int64_t filter_errors = 0;       ///< Messages skipped because `where` failed on them.
};

/// A summary, and what a person should be told about it.
struct SelectionReport : SelectionSummary {
  bool not_found = false;  ///< It asked for a key, an id or a log offset, and found no message.
  std::string note;        ///< Why it found nothing, or began later than asked. May be empty.
};

}  // namespace mqstore
