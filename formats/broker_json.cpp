#include "formats/broker_json.hpp"

#include <nlohmann/json.hpp>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"

namespace mqstore {
namespace {

std::size_t end_of_string(std::string_view text, std::size_t quote_at) {
  std::size_t at = quote_at + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

std::string quote_integer_keys(std::string_view text) {
  std::string out;
  int depth = 0;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    const char first = text[at];
    bool bare_key = false;
    end = at + 1;
    if (first == '"') {
      end = end_of_string(text, at);
    } else if (first == '-' || (first >= '0' && first <= '9')) {
      end = std::min(text.find_first_not_of("0123456789", end), text.size());
      const std::size_t next = text.find_first_not_of(" \t\r\n", end);
      bare_key = next != std::string_view::npos && text[next] == ':';
    } else if (first == '}' || first == ']') {
      --depth;
    } else if ((first == '{' || first == '[') && ++depth > kMaxJsonDepth) {
      fail(ErrorKind::bad_input, "JSON is nested more than {} deep", kMaxJsonDepth);
    }
    if (bare_key) out += '"';
    out += text.substr(at, end - at);
    if (bare_key) out += '"';
  }
  return out;
}

}  // namespace

nlohmann::json parse_broker_json(std::string_view text) {
  try {
    auto document = nlohmann::json::parse(quote_integer_keys(text));
    if (!document.is_object()) fail(ErrorKind::bad_input, "the JSON is not an object");
    return document;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.KIND.ID] reason"
    fail(ErrorKind::bad_input, "not JSON: {}", printable(what.substr(what.find(' ') + 1, 160)));
  }
}

std::string print_broker_json(const nlohmann::json& document) {
  return document.dump(1, '\t', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace mqstore
