#include "formats/filter/body_pattern.hpp"

#include <re2/re2.h>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore {

// A class of Chinese characters means something else as bytes, so such a pattern stays text.
BodyPattern::BodyPattern(const std::string& expression) {
  RE2::Options options(RE2::Quiet);
  if (is_utf8(expression)) of_text_ = std::make_unique<RE2>(expression, options);
  options.set_encoding(RE2::Options::EncodingLatin1);
  if (!of_text_ || is_ascii(expression)) of_bytes_ = std::make_unique<RE2>(expression, options);
  if (const RE2& first = of_text_ ? *of_text_ : *of_bytes_; !first.ok()) {
    fail(ErrorKind::bad_input, "bad regular expression: {}", printable(first.error()));
  }
  if (of_bytes_ && !of_bytes_->ok()) of_bytes_.reset();
}

BodyPattern::~BodyPattern() = default;

bool BodyPattern::matches(std::string_view body) const {
  if (!of_text_) return RE2::PartialMatch(body, *of_bytes_);
  if (RE2::PartialMatch(body, *of_text_)) return true;
  if (is_utf8(body)) return false;
  if (of_bytes_) return RE2::PartialMatch(body, *of_bytes_);
  thread_local std::string text;  // With U+FFFD, which '.' matches, for what is malformed.
  for (text.clear(); !body.empty();) append_code_point(text, take_code_point(body));
  return RE2::PartialMatch(text, *of_text_);
}

std::string_view BodyPattern::find(std::string_view bytes) const {
  re2::StringPiece found;
  const RE2& pattern = of_bytes_ ? *of_bytes_ : *of_text_;
  if (!pattern.Match(bytes, 0, bytes.size(), RE2::UNANCHORED, &found, 1)) return {};
  return {found.data(), found.size()};
}

}  // namespace mqstore
