#include "mqstore/dump.hpp"

#include <fmt/core.h>

#include "formats/dispatch_facts.hpp"
#include "formats/json_text.hpp"
#include "formats/message_json_writer.hpp"
#include "libstore/search/miss.hpp"
#include "libstore/search/search.hpp"

namespace mqstore {
namespace {

void write_pending_fields(Buffer& out, const Pending& pending) {
  using namespace json_text;
  constexpr std::size_t kFixedRoom = 128;
  char* at = out.room(kFixedRoom + string_room(pending.real_topic.size()));
  at = put(put(put(at, ",\"pending\":\""), name_of(pending.kind)), "\"");
  at = put_string(put(at, ",\"realTopic\":"), pending.real_topic);
  at = put_integer(put(at, ",\"realQueueId\":"), pending.real_queue_id);
  out.keep(pending.due ? put_integer(put(at, ",\"dueTimestamp\":"), *pending.due) : at);
}

Output::Format as_json_lines(bool with_body) {
  return [with_body, writer = MessageJsonWriter()](const Match& match, Buffer& out) mutable {
    std::optional<MessageJsonWriter::Body> body;
    if (with_body) body = {match.body(), !match.body_problem().empty()};
    if (!match.pending()) return writer.write(out, match.record(), body);
    thread_local Buffer fields;
    fields.clear();
    write_pending_fields(fields, *match.pending());
    writer.write(out, match.record(), body, fields.view());
  };
}

void write_body_line(const Match& match, Buffer& out) {
  out.append(match.body());
  out.append("\n");
}

MessageView view_of(const Match& match, bool with_body) {
  const RecordView& record = match.record();
  const DispatchProperties properties(record.properties());
  return {record.topic(),
          record.queue_id(),
          record.is_queued() ? std::optional(record.queue_offset()) : std::nullopt,
          record.log_offset(),
          record.size(),
          record.store_timestamp(),
          properties.tags,
          properties.keys,
          with_body ? match.body() : std::string_view(),
          match.pending()};
}

Output output_for(const DumpOptions& options, Search& search) {
  if (options.visit) {
    return search.one_by_one([&options](const Match& match) {
      return options.visit(view_of(match, options.with_bodies));
    });
  }
  if (!options.write) return {};
  if (options.format == DumpOptions::Format::bodies) return {write_body_line, options.write};
  return {as_json_lines(options.with_bodies), options.write};
}

}  // namespace

SelectionReport dump_messages(const std::filesystem::path& path, const Selection& selection,
                              const DumpOptions& options, const StoreOptions& store_options) {
  const Store store(path, store_options, Store::Access::read_log);
  CommitLog log(store);
  Search search(log, selection);
  const Output output = output_for(options, search);
  return explain(
      log, selection,
      options.keep_waiting ? search.follow(log, output, options.keep_waiting) : search.run(output));
}

}  // namespace mqstore
