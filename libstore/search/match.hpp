#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/record.hpp"

namespace mqstore {

/// A message that the broker has parked, and where it is bound.
struct Pending {
  enum class Kind { delay, timer, half };

  Kind kind = Kind::delay;
  std::string_view real_topic;  ///< Borrowed from the record. It may be a retry or system topic.
  std::int32_t real_queue_id = 0;
  std::optional<Timestamp> due;  ///< A half message has none.
};

[[nodiscard]] std::string_view name_of(Pending::Kind kind);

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
  /// Why body() failed to decompress; empty if it did not, or was never called.
  [[nodiscard]] const std::string& body_problem() const { return body_problem_; }

 private:
  const RecordView& record_;
  const std::optional<Pending>& pending_;
  std::string& scratch_;
  mutable std::optional<std::string_view> body_;
  mutable std::string body_problem_;
};

[[nodiscard]] std::string describe_bad_body(const RecordView& record, std::string_view problem);

}  // namespace mqstore
