#pragma once

#include <string>
#include <vector>

#include "mqstore/check.hpp"
#include "mqstore/erase.hpp"
#include "mqstore/message.hpp"
#include "mqstore/queues.hpp"
#include "mqstore/sending.hpp"
#include "mqstore/trace.hpp"
#include "mqstore/trim.hpp"

// The words that text reports and JSON reports share. Scripts rely on them.
namespace mqstore::cli {

template <typename Enum>
const char* word_for(Enum value, const std::vector<const char*>& words_in_order) {
  return words_in_order.at(static_cast<std::size_t>(value));
}

[[nodiscard]] const char* name_of(ErasedRecord::Reason reason);
[[nodiscard]] const char* name_of(GroupVerdict::State state);
[[nodiscard]] const char* name_of(LogNeed::Kind kind);
[[nodiscard]] const char* name_of(OffsetAnswer::Source source);
[[nodiscard]] const char* name_of(Severity severity);
[[nodiscard]] const char* name_of(SkipReason reason);
[[nodiscard]] const char* name_of(TracedMessage::State state);
[[nodiscard]] const char* name_of(TraceEvent::Kind kind);
/// Its UNIQ_KEY, else its offset id.
[[nodiscard]] std::string id_of(const StoredMessage& message);

}  // namespace mqstore::cli
