#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/charset.hpp"
#include "formats/record.hpp"
#include "mqstore/dump.hpp"

namespace mqstore {

/// A record that a search has selected. It borrows, and is valid during the call that receives it.
class Match {
 public:
  Match(const RecordView& record, const std::optional<Pending>& pending, std::string& scratch)
      : record_(record), pending_(pending), scratch_(scratch) {}

  [[nodiscard]] const RecordView& record() const { return record_; }
  /// Set only if the selection asked for pending messages.
  [[nodiscard]] const std::optional<Pending>& pending() const { return pending_; }

  /// The body, decompressed on the first call. If that fails it comes as stored.
  [[nodiscard]] std::string_view body() const;
  /// Converted from `charset`, if there is one and the body is text in it.
  [[nodiscard]] std::string_view body_in_utf8(const std::optional<Charset>& charset) const {
    return charset ? charset->to_utf8(body()).value_or(body()) : body();
  }
  /// Why body() failed to decompress; empty if it did not, or was never called.
  [[nodiscard]] const std::string& body_problem() const { return body_problem_; }

 private:
  const RecordView& record_;
  const std::optional<Pending>& pending_;
  std::string& scratch_;
  mutable std::optional<std::string_view> body_;
  mutable std::string body_problem_;
};

/// The decompressed body, or the stored one if that fails. It may borrow from `scratch`.
[[nodiscard]] std::string_view plain_or_stored_body(const RecordView& record, std::string& scratch);

/// Visits each message of an inner batch as the record that it would be on its own, with its own
/// queue offset and the batch's log offset. Throws bad_input, before any visit, if `plain_body` is
/// not a batch.
void for_each_member_record(const RecordView& batch, std::string_view plain_body,
                            const std::function<void(const RecordView&)>& visit);

[[nodiscard]] std::string describe_bad_body(const RecordView& record, std::string_view problem);

}  // namespace mqstore
