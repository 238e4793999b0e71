#include "formats/filter/sql_tokens.hpp"

#include <algorithm>
#include <array>

#include "formats/filter/sql_tree.hpp"

namespace mqstore::sql {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::array<std::string_view, 12> kKeywords = {
    "NOT",   "AND",  "OR", "BETWEEN",  "IN",         "TRUE",
    "FALSE", "NULL", "IS", "CONTAINS", "STARTSWITH", "ENDSWITH"};
constexpr std::array<std::string_view, 11> kSymbols = {"<>", "<=", ">=", "<", ">", "=",
                                                       "(",  ")",  ",",  "+", "-"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool starts_name(char c) { return (upper(c) >= 'A' && upper(c) <= 'Z') || c == '_' || c == '$'; }

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    while (skip_blank()) {
    }
    if (at_ == text_.size()) return take(Token::end, at_);
    const char first = peek(at_);
    if (first == '\'') return string();
    if (starts_name(first)) return word();
    if (is_digit(first) || (first == '.' && is_digit(peek(at_ + 1)))) return number();
    for (const std::string_view symbol : kSymbols) {
      if (rest().starts_with(symbol)) return take(Token::symbol, at_ + symbol.size());
    }
    return {Token::illegal, why_illegal(), at_};
  }

 private:
  [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
  [[nodiscard]] char peek(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }

  [[nodiscard]] std::size_t after_digits(std::size_t at) const {
    while (is_digit(peek(at))) ++at;
    return at;
  }

  Token take(Token::Kind kind, std::size_t end) {
    Token token{kind, std::string(text_.substr(at_, end - at_)), at_};
    at_ = end;
    return token;
  }

  // A comment counts only if it is closed: "--5" on the last line is two minus signs.
  bool skip_blank() {
    std::size_t last = kNone;
    if (std::string_view(" \t\n\r\f").find(peek(at_)) != kNone) {
      last = at_;
    } else if (rest().starts_with("--")) {
      last = text_.find_first_of("\n\r", at_);
    } else if (rest().starts_with("/*")) {
      last = text_.find("*/", at_ + 2);
      if (last != kNone) ++last;
    }
    if (last != kNone) at_ = last + 1;
    return last != kNone;
  }

  Token string() {
    Token token{Token::string, "", at_};
    for (std::size_t i = at_ + 1; i < text_.size(); ++i) {
      if (text_[i] == '\'' && peek(++i) != '\'') {
        at_ = i;
        return token;
      }
      token.text += text_[i];
    }
    return {Token::illegal, "this string has no closing quote", at_};
  }

  Token word() {
    std::size_t end = at_;
    while (starts_name(peek(end)) || is_digit(peek(end))) ++end;
    // JSON names may have hyphens and any letters. There is no subtraction to be confused with.
    for (const bool is_field = text_.substr(at_).starts_with(kBodyPrefix); is_field; ++end) {
      const char c = peek(end);
      if (!starts_name(c) && !is_digit(c) && c != '.' && c != '-' && c != '@' && (c & 0x80) == 0)
        break;
    }
    Token token = take(Token::name, end);
    std::string capitals = token.text;
    std::transform(capitals.begin(), capitals.end(), capitals.begin(), upper);
    if (std::find(kKeywords.begin(), kKeywords.end(), capitals) == kKeywords.end()) return token;
    return {Token::keyword, capitals, token.at};
  }

  Token number() {
    const std::size_t whole_end = after_digits(at_);
    std::size_t end = peek(whole_end) == '.' ? after_digits(whole_end + 1) : whole_end;
    if (upper(peek(end)) == 'E') {
      const std::size_t exponent = end + (peek(end + 1) == '+' || peek(end + 1) == '-' ? 2 : 1);
      if (is_digit(peek(exponent))) end = after_digits(exponent);
    }
    if (end != whole_end) return take(Token::real, end);
    if (peek(at_) == '0') return take(Token::integer, at_ + 1);  // "010" is 0, then 10.
    Token token = take(Token::integer, end);
    if (upper(peek(at_)) == 'L') ++at_;
    return token;
  }

  [[nodiscard]] std::string why_illegal() const {
    if (rest().starts_with("!=")) return "write <> for !=";
    if (rest().starts_with("&&")) return "write AND for &&";
    if (rest().starts_with("||")) return "write OR for ||";
    if (rest().starts_with('"')) return "strings take single quotes";
    if (rest().starts_with("/*")) return "this comment is not closed";
    return "this character is allowed only inside a string";
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view expression) {
  Lexer lexer(expression);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.next());
  } while (tokens.back().kind != Token::end && tokens.back().kind != Token::illegal);
  return tokens;
}

}  // namespace mqstore::sql
