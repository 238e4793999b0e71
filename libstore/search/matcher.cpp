#include "libstore/search/matcher.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "formats/dispatch_facts.hpp"
#include "formats/failure.hpp"
#include "formats/host.hpp"

namespace mqstore {
namespace {

void check_selection(const Selection& selection) {
  require_first_name(selection.topic, selection.other_topics);
  require_first_name(selection.key, selection.other_keys);
  require_first_name(selection.unconsumed_by, selection.other_groups);
  if (selection.limit.value_or(0) < 0 || selection.last.value_or(0) < 0) {
    fail(ErrorKind::bad_input, "the number of messages to read cannot be negative");
  }
  if (selection.begin && selection.end && *selection.begin > *selection.end) {
    fail(ErrorKind::bad_input, "the begin time ({}) is after the end time ({}); swap them",
         *selection.begin, *selection.end);
  }
}

}  // namespace

std::optional<LogOffset> offset_in_id(std::string_view id) {
  constexpr std::size_t kOffsetDigits = 16, kPortDigits = 8, kV4Digits = 32;
  if (id.size() != kV4Digits && id.size() != kMaxOffsetMsgIdBytes) return std::nullopt;
  // A port is two bytes in a field of four, where a UNIQ_KEY has a process id.
  if (!id.substr(id.size() - kOffsetDigits - kPortDigits).starts_with("0000")) return std::nullopt;
  LogOffset offset;
  const char* end = id.data() + id.size();
  const auto [stop, error] = std::from_chars(end - kOffsetDigits, end, offset.value, 16);
  if (error != std::errc{} || stop != end || offset.value < 0) return std::nullopt;
  return offset;
}

bool has_offset_id(const RecordView& record, std::string_view id) {
  std::array<char, kMaxOffsetMsgIdBytes> own{};
  return std::equal(own.data(), write_offset_msg_id(own.data(), record), id.begin(), id.end(),
                    [](char upper, unsigned char given) { return upper == std::toupper(given); });
}

Matcher::Matcher(const Selection& selection, const QueueScope& scope)
    : selection_(selection),
      scope_(scope),
      charset_(charset_named(selection.encoding)),
      other_keys_(selection.other_keys.begin(), selection.other_keys.end()),
      ids_(ids_of(selection)),
      id_offset_(offset_in_id(selection.id)) {
  check_selection(selection);
  if (!selection.tags.empty()) tags_.emplace(selection.tags);
  if (!selection.where.empty()) where_.emplace(selection.where);
  if (!selection.grep.empty()) grep_.emplace(selection.grep);
}

bool Matcher::test_position(const RecordView& record, const std::optional<Pending>& pending) const {
  if (record.is_from_repair() && !selection_.include_repairs) return false;
  if (selection_.at && record.log_offset() != *selection_.at) return false;
  if (selection_.begin && record.store_timestamp() < *selection_.begin) return false;
  if (selection_.end && record.store_timestamp() > *selection_.end) return false;
  return scope_.wants(record) ||
         (pending && selection_.unconsumed_by.empty() &&
          scope_.wants(record, {pending->real_topic, pending->real_queue_id},
                       record.queue_offset()));
}

// Keys count only where a broker would index them, which is not in a rollback record.
bool Matcher::test_keys_and_tags(const RecordView& record) const {
  if (selection_.key.empty() && selection_.id.empty() && !tags_) return true;
  const DispatchProperties properties(record.properties());
  if (tags_ && !tags_->matches(properties.tags)) return false;
  if (!selection_.key.empty()) {
    bool found = false;
    for_each_key(properties, [&](std::string_view key) {
      found = found || key == selection_.key || other_keys_.contains(key);
    });
    if (!found || record.is_rollback()) return false;
  }
  return selection_.id.empty() || (ids_.contains(properties.unique_key) && !record.is_rollback()) ||
         (record.log_offset() == id_offset_ && has_offset_id(record, selection_.id));
}

Verdict Matcher::test_content(const Match& match) const {
  if (!test_keys_and_tags(match.record())) return Verdict::no;
  const bool filter_reads_body = where_ && !where_->fields().empty();
  const std::string_view body = filter_reads_body ? match.body_in_utf8(charset_) : "";
  const Verdict verdict =
      where_ ? where_->evaluate(match.record().properties(), body) : Verdict::yes;
  if (verdict != Verdict::yes || !grep_) return verdict;
  return grep_->matches(filter_reads_body ? body : match.body_in_utf8(charset_)) ? Verdict::yes
                                                                                 : Verdict::no;
}

}  // namespace mqstore
