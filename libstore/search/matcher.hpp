#pragma once

#include <memory>
#include <optional>

#include "formats/filter/sql_filter.hpp"
#include "formats/filter/tag_filter.hpp"
#include "libstore/search/match.hpp"
#include "libstore/search/queue_scope.hpp"

namespace re2 {
class RE2;
}

namespace mqstore {

/// The log offset in an offset message id. Nothing if `id` does not have the shape of one.
[[nodiscard]] std::optional<LogOffset> offset_in_id(std::string_view id);

[[nodiscard]] bool has_offset_id(const RecordView& record, std::string_view id);

/// The one test of whether a record is selected, however it was reached. For any thread.
class Matcher {
 public:
  /// Throws bad_input for a bad expression or number. The arguments must outlive it.
  Matcher(const Selection& selection, const QueueScope& scope);
  ~Matcher();

  /// The conditions on where and when the record was stored.
  [[nodiscard]] bool test_position(const RecordView& record,
                                   const std::optional<Pending>& pending) const;
  /// The conditions on properties and body.
  [[nodiscard]] Verdict test_content(const Match& match) const;

  /// Null without a tag expression.
  [[nodiscard]] const TagFilter* tags() const { return tags_ ? &*tags_ : nullptr; }

 private:
  [[nodiscard]] bool test_keys_and_tags(const RecordView& record) const;

  const Selection& selection_;
  const QueueScope& scope_;
  std::optional<TagFilter> tags_;
  std::optional<SqlFilter> where_;
  std::unique_ptr<re2::RE2> grep_;
  std::optional<LogOffset> id_offset_;
};

}  // namespace mqstore
