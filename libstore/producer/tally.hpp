#pragma once

#include <cstdint>
#include <string>

#include "mqstore/producer.hpp"

namespace mqstore::producer {

/// Counts messages by how their sends ended.
struct Tally {
  std::int64_t sent = 0;         ///< Acknowledged.
  std::int64_t failed = 0;       ///< Given up on, with or without a try.
  std::int64_t retried = 0;      ///< Of either: took more than one try.
  std::int64_t unknown = 0;      ///< Of either: had a try with no answer, which may have stored it.
  std::int64_t not_durable = 0;  ///< Of the sent: not flushed or replicated as the broker should.
  std::string first_error;

  void add(const SendResult& result, std::int64_t messages) {
    const bool stored = result.status != SendStatus::failed;
    (stored ? sent : failed) += messages;
    if (result.tries > 1) retried += messages;
    if (result.unanswered_tries > 0) unknown += messages;
    if (stored && result.status != SendStatus::ok) not_durable += messages;
    if (!stored && first_error.empty()) first_error = result.error;
  }
};

}  // namespace mqstore::producer
