#include "libstore/search/tags_code_filter.hpp"

#include "formats/dispatch_facts.hpp"

namespace mqstore {

bool TagsCodeFilter::may_match(std::string_view topic, const QueueEntry& entry) {
  constexpr int kReadsPerCode = 16, kFewestReads = 4096, kMostReads = 1 << 20;
  // A code beyond 32 bits is a due time, an address in consumequeue_ext/, or damage.
  const auto code = static_cast<std::int32_t>(entry.tags_code);
  if (has_wrong_code_ || code != entry.tags_code || tags_.may_match(code)) return true;

  auto known = topics_.find(topic);
  if (known == topics_.end()) known = topics_.emplace(topic, Confirmations()).first;
  Confirmations& codes = known->second;
  const auto found = codes.find(code);
  if (found != codes.end() && found->second >= kReadsPerCode && records_read_ >= kFewestReads) {
    return code == 0 && codes.size() > 1;  // Among tagged messages, 0 may be an erased code.
  }
  if (records_read_ >= kMostReads) return true;  // Bounds the memory if every tag is different.

  const RecordView* record = records_.at(entry.log_offset);
  if (record == nullptr) return true;
  ++records_read_;
  ++codes[code];
  has_wrong_code_ = java_hash(DispatchProperties(record->properties()).tags) != code;
  return has_wrong_code_;
}

}  // namespace mqstore
