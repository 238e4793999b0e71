#include "formats/message_draft.hpp"

namespace mqstore {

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
