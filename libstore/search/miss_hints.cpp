#include "libstore/search/miss_hints.hpp"

#include <fmt/format.h>

#include "formats/filter/json_fields.hpp"
#include "formats/nearest.hpp"
#include "formats/properties.hpp"
#include "formats/utf8.hpp"
#include "libstore/search/search.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kPlacesShown = 3, kSampledMessages = 1000;

/// The first search has told of any damage.
std::int64_t search_quietly(const CommitLog& log, Selection selection,
                            const std::function<void(const Match&)>& visit) {
  const Store store = log.store().without_reports();
  const CommitLog quiet(store);
  Search search(quiet, std::move(selection));
  search.allow_misses();
  return search.for_each([&visit](const Match& match) { return visit(match), true; }).messages;
}

std::string place_with_destination(const RecordView& record) {
  const std::string_view real = find_property(record.properties(), property::kRealTopic);
  return fmt::format(
      "{}/{} at offset {}{}", printable(record.topic()), record.queue_id(),
      record.queue_offset().value,
      real.empty() || real == record.topic() ? "" : " (for " + printable(real) + ")");
}

}  // namespace

std::string say_where_key_is(const CommitLog& log, const Selection& selection) {
  const Selection& s = selection;
  const bool has_other_condition = has_topic_or_group(s) || has_filter(s);
  if ((s.key.empty() && s.id.empty()) || !has_other_condition) return {};
  std::vector<std::string> places;
  search_quietly(
      log,
      {.key = s.key,
       .id = s.id,
       .scan = s.scan,
       .limit = kPlacesShown + 1,
       .other_keys = s.other_keys},
      [&places](const Match& match) { places.push_back(place_with_destination(match.record())); });
  if (places.empty()) return {};
  if (std::ssize(places) > kPlacesShown) places.back() = "more";
  return fmt::format(
      "the {} is in the store, but no record of it meets the other conditions. It is in {}. "
      "'mqstore trace', with no other selector, shows what happened to the message",
      s.id.empty() ? "key" : "id", fmt::join(places, ", and in "));
}

std::string guess_at_mistake(const CommitLog& log, const Selection& selection) {
  const Selection& s = selection;
  if (s.tags.find_first_of(",|") != std::string::npos && s.tags.find("||") == std::string::npos) {
    return fmt::format("'{}' was read as one tag; between several, write ||", printable(s.tags));
  }
  if (s.where.empty() && (is_ascii(s.grep) || !s.encoding.empty())) return {};

  const auto filter = s.where.empty() ? std::nullopt : std::optional(SqlFilter(s.where));
  const std::vector<std::string> fields = filter ? filter->fields() : std::vector<std::string>();
  std::vector<sql::Value> values(fields.size());
  NameSet properties, fields_seen;
  bool has_other_text = false;
  const std::int64_t sampled = search_quietly(
      log,
      {.topic = s.topic,
       .begin = s.begin,
       .end = s.end,
       .limit = kSampledMessages,
       .other_topics = s.other_topics},
      [&](const Match& match) {
        for_each_property(match.record().properties(),
                          [&](std::string_view name, auto /*value*/) { properties.emplace(name); });
        if (fields.empty() && s.grep.empty()) return;
        has_other_text |=
            (!is_ascii(s.grep) || match.body().starts_with('{')) && !is_utf8(match.body());
        read_json_fields(match.body(), fields, values);
        for (std::size_t i = 0; i < fields.size(); ++i) {
          if (!std::holds_alternative<sql::Null>(values[i])) fields_seen.insert(fields[i]);
        }
      });
  if (has_other_text && s.encoding.empty()) {
    return "some bodies are not UTF-8; if they are text, name its character set: --encoding GBK";
  }
  if (!filter || sampled == 0) return {};
  const std::string none = sampled < kSampledMessages
                               ? "no message"
                               : fmt::format("none of the first {} messages", sampled);
  for (const std::string& name : filter->properties()) {
    if (properties.contains(name)) continue;
    const std::string meant = did_you_mean(name, {properties.begin(), properties.end()});
    return fmt::format("{} has the property '{}'{}", none, name,
                       meant.empty() ? "; a field of a JSON body is named as body." + name : meant);
  }
  for (std::string field : fields) {
    if (fields_seen.contains(field) || !s.encoding.empty()) continue;
    std::ranges::replace(field, '/', '.');
    return fmt::format("{} has a JSON body with the field body{}", none, printable(field));
  }
  return {};
}

}  // namespace mqstore
