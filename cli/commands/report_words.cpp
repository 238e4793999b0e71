#include "cli/commands/report_words.hpp"

#include "formats/properties.hpp"

namespace mqstore::cli {

const char* name_of(ErasedRecord::Reason reason) {
  return word_for(reason, {"selected", "copy", "mention"});
}

const char* name_of(LogNeed::Kind kind) {
  return word_for(kind, {"group", "unconsumed-topic", "dead-letters", "delay", "timer",
                         "transaction", "pop", "dispatch", "time", "last-segment"});
}

const char* name_of(OffsetAnswer::Source source) {
  return word_for(source, {"committed", "zero-fallback", "time"});
}

const char* name_of(Severity severity) { return word_for(severity, {"note", "warning", "error"}); }

const char* name_of(SkipReason reason) {
  return word_for(
      reason, {"delayed", "half", "rolledBack", "retry", "bookkeeping", "unreadable", "tooFarOff"});
}

std::string id_of(const StoredMessage& message) {
  const auto found = message.properties.find(property::kUniqueKey);
  return found == message.properties.end() ? message.offset_msg_id : found->second;
}

const char* name_of(GroupVerdict::State state) {
  return word_for(state,
                  {"waiting", "consumed", "retrying", "dead-letter", "in-flight", "unknown"});
}

const char* name_of(TracedMessage::State state) {
  return word_for(state, {"queued", "delayed", "half", "rolled-back", "cancelled", "unknown"});
}

const char* name_of(TraceEvent::Kind kind) {
  return word_for(
      kind,
      {"queued",         "delayed",        "timer",           "rolled",           "cancelled",
       "half",           "checked",        "committed",       "rolled-back",      "given-up",
       "sent-back",      "retry",          "dead-letter",     "popped",           "time-changed",
       "acked",          "client-sent",    "client-received", "client-succeeded", "client-failed",
       "client-decided", "client-recalled"});
}

}  // namespace mqstore::cli
