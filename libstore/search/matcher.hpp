#pragma once

#include <optional>
#include <unordered_set>

#include "formats/charset.hpp"
#include "formats/filter/body_pattern.hpp"
#include "formats/filter/sql_filter.hpp"
#include "formats/filter/tag_filter.hpp"
#include "libstore/search/match.hpp"
#include "libstore/search/queue_scope.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore {

/// The log offset in an offset message id. Nothing if `id` does not have the shape of one.
[[nodiscard]] std::optional<LogOffset> offset_in_id(std::string_view id);

[[nodiscard]] bool has_offset_id(const RecordView& record, std::string_view id);

/// The one test of whether a record is selected, however it was reached. For any thread.
class Matcher {
 public:
  /// Throws bad_input for a bad expression or number. The arguments must outlive it.
  Matcher(const Selection& selection, const QueueScope& scope);

  /// The conditions on where and when the record was stored.
  [[nodiscard]] bool test_position(const RecordView& record,
                                   const std::optional<Pending>& pending) const;
  /// The conditions on properties and body.
  [[nodiscard]] Verdict test_content(const Match& match) const;

  /// Null without a tag expression.
  [[nodiscard]] const TagFilter* tags() const { return tags_ ? &*tags_ : nullptr; }
  /// The first piece of `bytes` that the pattern for bodies matches; empty if there is none.
  [[nodiscard]] std::string_view find_pattern(std::string_view bytes) const {
    return grep_ ? grep_->find(bytes) : std::string_view();
  }

 private:
  [[nodiscard]] bool test_keys_and_tags(const RecordView& record) const;

  const Selection& selection_;
  const QueueScope& scope_;
  std::optional<TagFilter> tags_;
  std::optional<SqlFilter> where_;
  std::optional<BodyPattern> grep_;
  std::optional<Charset> charset_;
  std::unordered_set<std::string_view> other_keys_;
  NameSet ids_;
  std::optional<LogOffset> id_offset_;
};

}  // namespace mqstore
