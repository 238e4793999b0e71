#include "mqstore/dump.hpp"

#include <fmt/core.h>

#include <atomic>

#include "formats/dispatch_facts.hpp"
#include "formats/json_text.hpp"
#include "formats/message_json_writer.hpp"
#include "formats/redaction.hpp"
#include "libstore/export/csv.hpp"
#include "libstore/export/long_form.hpp"
#include "libstore/runtime/environment.hpp"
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

using Format = DumpOptions::Format;

/// What a format could not show, for a warning at the end.
struct Shortfalls {
  std::atomic<bool> has_long_cell = false, has_hidden_body = false;
};

std::vector<std::string> field_names(const DumpOptions& options, const Selection& selection) {
  if (!options.fields.empty()) return options.fields;
  std::vector<std::string> names{"storeTime",       "topic",    "queueId", "queueOffset",
                                 "commitLogOffset", "msgId",    "tags",    "keys",
                                 "reconsumeTimes",  "bornTime", "bornHost"};
  if (options.format == Format::long_form) {
    names.insert(names.end(), {"storeHost", "offsetMsgId", "storeSize", "flag", "sysFlag"});
  }
  if (selection.pending)
    names.insert(names.end(), {"pending", "realTopic", "realQueueId", "dueTime"});
  names.emplace_back("properties");
  if (options.with_bodies) names.insert(names.end(), {"body", "bodyBase64"});
  return names;
}

Output::Format as_json_lines(bool with_body, const std::optional<Charset>& charset) {
  return
      [with_body, charset, writer = MessageJsonWriter()](const Match& match, Buffer& out) mutable {
        std::optional<MessageJsonWriter::Body> body;
        if (with_body) body = {match.body(), !match.body_problem().empty()};
        if (body && charset) {
          const ShownMessage shown(match, true, charset);
          body = {shown.text.value_or(body->bytes), !shown.text};
        }
        if (!match.pending()) return writer.write(out, match.record(), body);
        thread_local Buffer fields;
        fields.clear();
        write_pending_fields(fields, *match.pending());
        writer.write(out, match.record(), body, fields.view());
      };
}

void write_json_row(Buffer& out, std::span<Field> fields, const ShownMessage& message) {
  for (Field& field : fields) {
    out.append(&field == fields.data() ? "{" : ",");
    write_json_value(out, {FieldValue::Kind::text, field.name()});
    out.append(":");
    write_json_value(out, field.of(message));
  }
  out.append("}\n");
}

Output::Format as_fields(Format format, std::vector<std::string> names,
                         const std::optional<Charset>& charset, Shortfalls& shortfalls) {
  const bool has_text = std::ranges::count(names, "body") > 0;
  if (format == Format::long_form && has_text && std::ranges::count(names, "bodyBase64") == 0) {
    names.emplace_back("bodyBase64");
  }
  const bool has_bytes = std::ranges::count(names, "bodyBase64") > 0;
  return [=, &shortfalls, fields = fields_named(names)](const Match& match, Buffer& out) mutable {
    ShownMessage message(match, has_text || has_bytes, charset);
    if (message.text &&
        (!has_text || (format != Format::json_lines && !is_plain_text(*message.text)))) {
      message.text.reset();
      message.binary = match.body();
    }
    if (message.binary && !has_bytes) shortfalls.has_hidden_body = true;
    if (format == Format::json_lines) return write_json_row(out, fields, message);
    if (format == Format::long_form) return write_long_form(out, fields, message);
    if (!write_csv_row(out, fields, message)) shortfalls.has_long_cell = true;
  };
}

MessageView view_of(const Match& match, std::string_view body) {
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
          body,
          match.pending()};
}

/// Wraps a function whose first argument is a match, so that it gets the redacted one.
template <typename Function>
Function redacting(Function inner) {
  return [inner = std::move(inner), redactor = Redactor(runtime::random_secret()),
          scratch = std::string()](const Match& match, auto&... rest) mutable {
    std::ignore = match.body();  // Or a body that does not decompress would go untold.
    return inner(Match(redactor.redact(match.record()), match.pending(), scratch), rest...);
  };
}

Output::Format format_for(const DumpOptions& options, const Selection& selection,
                          const std::optional<Charset>& charset, Shortfalls& shortfalls) {
  if (options.format == Format::raw) {
    return [](const Match& match, Buffer& out) { out.append(match.body()); };
  }
  if (options.format == Format::bodies) {
    return [charset](const Match& match, Buffer& out) {
      out.append(match.body_in_utf8(charset));
      out.append("\n");
    };
  }
  if (options.format == Format::json_lines && options.fields.empty()) {
    return as_json_lines(options.with_bodies, charset);
  }
  return as_fields(options.format, field_names(options, selection), charset, shortfalls);
}

Output output_for(const DumpOptions& options, const Selection& selection, Search& search,
                  Shortfalls& shortfalls) {
  const auto charset = options.redact ? std::nullopt : charset_named(selection.encoding);
  if (options.visit) {
    const std::function visit = [&options, charset](const Match& match) {
      return options.visit(view_of(match, options.with_bodies ? match.body_in_utf8(charset) : ""));
    };
    return search.one_by_one(options.redact ? redacting(visit) : visit);
  }
  if (!options.write) return {};
  const Output::Format format = format_for(options, selection, charset, shortfalls);
  if (options.format == Format::csv) {
    Buffer header;
    write_csv_header(header, fields_named(field_names(options, selection)));
    options.write(header.view());
  }
  return {options.redact ? redacting(format) : format, options.write};
}

}  // namespace

SelectionReport dump_messages(const std::filesystem::path& path, const Selection& selection,
                              const DumpOptions& options, const StoreOptions& store_options) {
  const Store store(path, store_options, Store::Access::read_log);
  CommitLog log(store);
  Search search(log, selection);
  Shortfalls shortfalls;
  const Output output = output_for(options, selection, search, shortfalls);
  const SelectionSummary summary =
      options.keep_waiting ? search.follow(log, output, options.keep_waiting) : search.run(output);
  if (shortfalls.has_long_cell) {
    store.warn(
        fmt::format("some cells have over {} characters. The CSV has them in full, but Excel shows "
                    "no more than that",
                    kMostCellCharacters));
  }
  if (shortfalls.has_hidden_body) {
    store.warn("some bodies are not text, and were left out; add the field bodyBase64");
  }
  return explain(log, selection, summary);
}

}  // namespace mqstore
