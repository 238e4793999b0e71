#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/buffer.hpp"
#include "formats/charset.hpp"
#include "libstore/search/match.hpp"

// The values of a message that can be asked for by name. mqstore-dump(1) lists them.
namespace mqstore {

/// A message as it is to be shown.
struct ShownMessage {
  /// `charset` is that of the body; without one it is UTF-8.
  ShownMessage(const Match& selected, bool with_body, const std::optional<Charset>& charset);

  const Match& match;
  /// At most one is set: the body in UTF-8, or its bytes if it is not text.
  std::optional<std::string_view> text, binary;
};

struct FieldValue {
  enum class Kind {
    absent,
    number,
    text,
    words,       ///< Separated by spaces.
    properties,  ///< As a record encodes them.
    bytes,
  };

  Kind kind = Kind::absent;
  std::string_view content;
  std::int64_t number = 0;
};

/// For one thread.
class Field {
 public:
  /// Throws bad_input if there is no such field.
  explicit Field(std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Valid until the next call.
  [[nodiscard]] FieldValue of(const ShownMessage& message);

 private:
  struct Kind;
  [[nodiscard]] static const std::vector<Kind>& kinds();
  [[nodiscard]] FieldValue own(std::string text);
  [[nodiscard]] FieldValue host(std::string_view stored);
  [[nodiscard]] FieldValue iso_time(Timestamp time);

  std::string name_, property_, text_;
  FieldValue (*read_)(Field&, const ShownMessage&) = nullptr;
  std::string host_;                 ///< As stored, the one that `text_` shows.
  std::optional<Timestamp> second_;  ///< The one that `text_` shows.
};

/// Throws bad_input for an unknown or repeated name.
[[nodiscard]] std::vector<Field> fields_named(const std::vector<std::string>& names);

void write_json_value(Buffer& out, const FieldValue& value);

}  // namespace mqstore
