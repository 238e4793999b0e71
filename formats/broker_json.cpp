#include "formats/broker_json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "formats/failure.hpp"
#include "formats/filter/java_numbers.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

/// Accepts what fastjson 1.2.83 or fastjson2 does in a broker's tables, and notes where they
/// differ.
class BrokerJsonParser {
 public:
  BrokerJsonParser(std::string_view text, const VisitJsonRow& visit_row)
      : text_(text), visit_row_(visit_row) {
    // Zeros at the end are harmless. Anywhere else they stand for bytes that were lost.
    text_ = text_.substr(0, text_.find_last_not_of(std::string_view("\0\x1A", 2)) + 1);
    if (text_.starts_with(kByteOrderMark)) at_ = kByteOrderMark.size();
  }

  nlohmann::json document() {
    skip_blanks();
    if (!take('{')) refuse("'{'");
    nlohmann::json result = object(1);
    skip_blanks();
    if (take(',')) note(refusals.by_fastjson1, "a comma after the last brace");
    skip_blanks();
    if (at_ < text_.size()) refuse("the end");
    return result;
  }

  JsonRefusals refusals;

 private:
  static bool is_in_word(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '$' || c == '+' || c == '-' || c == '.';
  }

  [[nodiscard]] char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  [[nodiscard]] bool is_at_quote() const { return next() == '"' || next() == '\''; }
  [[nodiscard]] std::ptrdiff_t line() const {
    const std::string_view read = text_.substr(0, at_);
    return std::count(read.begin(), read.end(), '\n') + 1;
  }

  bool take(char wanted) {
    if (next() != wanted) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail(ErrorKind::bad_input, "not JSON: line {} has {} in place of {}", line(),
         at_ < text_.size() ? "'" + printable(text_.substr(at_, 12)) + "'" : "the end of the text",
         expected);
  }

  void note(std::string& refusal, std::string_view what) const {
    if (refusal.empty()) refusal = fmt::format("{} at line {}", what, line());
  }

  /// Returns whether there was a comment among them.
  bool skip_blanks() {
    for (bool has_comment = false;; has_comment = true) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n\f\b", at_), text_.size());
      const std::string_view start = text_.substr(at_, 2);
      if (start == "//") {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (start == "/*") {
        const std::size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos) refuse("the end of the comment");
        at_ = end + 2;
      } else {
        return has_comment;
      }
    }
  }

  void skip_blanks_where(bool fastjson2_takes_comments) {
    if (skip_blanks() && !fastjson2_takes_comments) note(refusals.by_fastjson2, "a comment");
  }

  std::string_view word() {
    const std::size_t start = at_;
    while (is_in_word(next())) ++at_;
    return text_.substr(start, at_ - start);
  }

  char32_t hex_digits(std::size_t count) {
    const std::string_view digits = text_.substr(at_, count);
    std::uint32_t unit = 0;
    const char* end = digits.data() + digits.size();
    if (digits.size() < count || std::from_chars(digits.data(), end, unit, 16).ptr != end) {
      refuse("hex digits");
    }
    at_ += count;
    return unit;
  }

  char32_t escaped() {
    constexpr std::string_view kLetters = "\"'\\/bfnrtv", kMeanings = "\"'\\/\b\f\n\r\t\v";
    if (take('x')) return hex_digits(2);
    if (!take('u')) {
      const std::size_t letter = kLetters.find(next());
      if (letter == std::string_view::npos) refuse("an escape");
      ++at_;
      return static_cast<char32_t>(kMeanings[letter]);
    }
    const char32_t unit = hex_digits(4);
    if ((unit & 0xF800) != 0xD800) return unit;
    const std::size_t after = at_;
    if (unit < 0xDC00 && take('\\') && take('u')) {
      const char32_t second = hex_digits(4);
      if ((second & 0xFC00) == 0xDC00) return 0x10000 + ((unit & 0x3FF) << 10) + (second & 0x3FF);
    }
    at_ = after;
    return kReplacementCharacter;
  }

  std::string quoted() {
    const char quote = text_[at_++];
    std::string result;
    while (!take(quote)) {
      if (next() == '\0') refuse("a closing quote");
      if (take('\\')) {
        append_code_point(result, escaped());
      } else if (static_cast<unsigned char>(next()) < 0x80) {
        result += text_[at_++];
      } else {
        std::string_view rest = text_.substr(at_);
        append_code_point(result, take_code_point(rest));
        at_ = text_.size() - rest.size();
      }
    }
    return result;
  }

  nlohmann::json scalar() {
    const std::size_t start = at_;
    const std::string_view text = word();
    if (text == "null") return nullptr;
    if (text == "true" || text == "false") return text == "true";
    const std::string_view digits = text.substr(0, text.size() - (text.ends_with('L') ? 1 : 0));
    if (const auto whole = parse_java_long(digits)) return *whole;
    const auto real = parse_java_double(text);
    if (real && std::isfinite(*real)) return *real;
    at_ = start;
    refuse("a value");
  }

  nlohmann::json value(int depth) {
    if (is_at_quote()) return quoted();
    if (next() != '{' && next() != '[') return scalar();
    if (depth >= kMaxJsonDepth) {
      fail(ErrorKind::bad_input, "JSON is nested more than {} deep", kMaxJsonDepth);
    }
    return text_[at_++] == '{' ? object(depth + 1) : array(depth + 1);
  }

  nlohmann::json array(int depth) {
    nlohmann::json result = nlohmann::json::array();
    for (skip_blanks(); !take(']');) {
      result.push_back(value(depth));
      skip_blanks();
      if (next() != ']' && !take(',')) refuse("',' or ']'");
      skip_blanks();
    }
    return result;
  }

  std::string member_name() {
    if (is_at_quote()) {
      const std::size_t start = at_;
      std::string name = quoted();
      if (text_.substr(start, at_ - start).find('\x1A') != std::string_view::npos) {
        note(refusals.by_fastjson1, "an end-of-file character in a name");
      }
      return name;
    }
    const std::string_view name = word();
    if (name.empty()) refuse("a name or '}'");
    if (const auto number = parse_java_long(name)) return std::to_string(*number);
    note(refusals.by_fastjson2, "a name without quotes");
    return std::string(name);
  }

  void skip_spare_commas(bool is_by_number) {
    while (!is_by_number && take(',')) {
      note(refusals.by_fastjson2, "an extra comma");
      skip_blanks();
    }
  }

  // Both parsers have rules of their own for a table whose names are numbers.
  nlohmann::json object(int depth) {
    nlohmann::json result = nlohmann::json::object();
    skip_blanks();
    skip_spare_commas(false);
    while (!take('}')) {
      const std::string name = member_name();
      const bool is_by_number = parse_java_long(name).has_value();
      skip_blanks_where(false);
      if (!take(':')) refuse("':'");
      skip_blanks_where(is_by_number);
      if (depth == 1)
        table_ = visit_row_ && (name == "offsetTable" || name == "lmqOffsetTable") ? name : "";
      nlohmann::json member = value(depth);
      const bool is_scalar = !member.is_structured();
      if (depth == 2 && !table_.empty()) {
        visit_row_(table_, name, member);
      } else {
        result[name] = std::move(member);
      }
      skip_blanks_where(!is_scalar);
      if (take(',')) {
        if (skip_blanks() && is_scalar && (is_by_number || next() == '}')) {
          note(refusals.by_fastjson2, "a comment");
        }
        skip_spare_commas(is_by_number);
      } else if (next() != '}' && !is_by_number) {
        if (!is_at_quote()) refuse("',' or '}'");
        note(refusals.by_fastjson1, "no comma before the name");
      }
    }
    return result;
  }

  std::string_view text_;
  const VisitJsonRow& visit_row_;
  std::string table_;  ///< The one whose rows are being visited.
  std::size_t at_ = 0;
};

}  // namespace

nlohmann::json parse_broker_json(std::string_view text, JsonRefusals* refusals) {
  return parse_without_offset_rows(text, {}, refusals);
}

nlohmann::json parse_without_offset_rows(std::string_view text, const VisitJsonRow& visit,
                                         JsonRefusals* refusals) {
  BrokerJsonParser parser(text, visit);
  nlohmann::json document = parser.document();
  if (refusals != nullptr) *refusals = std::move(parser.refusals);
  return document;
}

std::string print_broker_json(const nlohmann::json& document) {
  return document.dump(1, '\t', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace mqstore
