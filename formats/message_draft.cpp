#include "formats/message_draft.hpp"

#include "formats/failure.hpp"
#include "formats/properties.hpp"

namespace mqstore {

void PropertyList::set(std::string_view name, std::string_view value) {
  constexpr std::size_t kMostPairs = kMaxPropertiesBytes / 4;  // Name, value and two separators.
  for (auto& pair : pairs_) {
    if (pair.first == name) {
      pair.second = value;
      return;
    }
  }
  if (pairs_.size() == kMostPairs) {
    fail(ErrorKind::bad_input, "the properties take more than the limit of {} bytes",
         kMaxPropertiesBytes);
  }
  pairs_.emplace_back(name, value);
}

std::string_view PropertyList::get(std::string_view name) const {
  for (const auto& pair : pairs_) {
    if (pair.first == name) return pair.second;
  }
  return {};
}

std::string_view PropertyList::encode() {
  encoded_.clear();
  for (const auto& [name, value] : pairs_) {
    // RocketMQ reads an empty value as no property at all.
    if (!value.empty() && !depends_on_position(name)) append_property(encoded_, name, value);
  }
  return encoded_;
}

MessageDraft draft_of(const Message& message, PropertyList& scratch) {
  scratch.clear();
  for (const auto& [name, value] : message.properties) scratch.set(name, value);
  MessageDraft draft{message.topic, message.body,     scratch.encode(),      message.queue_id,
                     message.flag,  message.sys_flag, message.born_timestamp};
  if (!message.born_host.empty()) draft.born_host = Host::parse(message.born_host);
  draft.reconsume_times = message.reconsume_times;
  draft.prepared_offset = message.prepared_transaction_offset;
  return draft;
}

}  // namespace mqstore
