#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/framework/values.hpp"
#include "cli/text/human.hpp"

namespace mqstore::cli {

/// One option or argument, described without the parser's heavy header.
struct Option {
  enum class Arity { flag, one, many };

  std::string names;  ///< "-t,--topic"; without dashes, a positional argument.
  std::string value_name, help;
  Arity arity = Arity::one;
  /// Called for each value. Throws bad_input, to which the framework adds the option's name.
  std::function<void(const std::string&)> take;
  bool is_required = false;

  Option& required() {
    is_required = true;
    return *this;
  }
};

/// What a command declares. Each target may be a plain value, which holds the default, or an
/// optional. A returned reference lasts until the next declaration.
class Options {
 public:
  Option& add(Option option) { return all_.emplace_back(std::move(option)); }

  Option& flag(const char* names, const char* help, bool& target) {
    return add({names, "", help, Option::Arity::flag, [&target](auto&) { target = true; }});
  }
  Option& list(const char* names, const char* value_name, const char* help,
               std::vector<std::string>& target) {
    return add({names, value_name, help, Option::Arity::many,
                [&target](const std::string& text) { target.push_back(text); }});
  }
  /// The first value goes to `first`, and those that follow to `others`.
  Option& repeated(const char* names, const char* value_name, const char* help, std::string& first,
                   std::vector<std::string>& others, std::string (*parse)(std::string_view)) {
    return add({names, value_name, help, Option::Arity::many,
                [&first, &others, parse](const std::string& text) {
                  (first.empty() ? first : others.emplace_back()) = parse(text);
                }});
  }
  /// `parse` takes the text and returns the value.
  template <typename Target, typename Parse>
  Option& parsed(const char* names, const char* value_name, const char* help, Target& target,
                 Parse parse) {
    return add({names, value_name, help, Option::Arity::one,
                [&target, parse](const std::string& text) { target = parse(text); }});
  }
  /// Refuses an empty value, which is what an unset shell variable gives.
  template <typename Target>
  Option& text(const char* names, const char* value_name, const char* help, Target& target) {
    return parsed(names, value_name, help, target, parse_text);
  }
  /// For an option whose empty value has a harmless meaning.
  template <typename Target>
  Option& text_or_empty(const char* names, const char* value_name, const char* help,
                        Target& target) {
    return parsed(names, value_name, help, target, [](const std::string& text) { return text; });
  }
  /// Value is the integer type, or a Position.
  template <typename Value = std::int64_t, typename Target>
  Option& number(const char* names, const char* value_name, const char* help, Target& target,
                 std::int64_t min = 0, std::int64_t max = largest<Value>()) {
    return parsed(names, value_name, help, target, [min, max](const std::string& text) {
      if constexpr (std::is_integral_v<Value>) {
        return static_cast<Value>(parse_number(text, min, max));
      } else {
        return Value{parse_number(text, min, max)};
      }
    });
  }
  template <typename Target>
  Option& size(const char* names, const char* help, Target& target) {
    return parsed(names, "SIZE", help, target, parse_size);
  }
  /// `end` chooses the first or the last millisecond of the time that is named.
  template <typename Target>
  Option& time(const char* names, const char* help, Target& target,
               Timestamp NamedTime::*end = &NamedTime::first) {
    return parsed(names, "TIME", help, target,
                  [this, end](const std::string& text) { return take_time(text, end); });
  }
  /// Parses it, and adds a note if the user should see how it was read.
  Timestamp take_time(std::string_view text, Timestamp NamedTime::*end) {
    const NamedTime time = parse_time(text);
    if (time.is_guessed || notes_every_time_) {
      notes_.push_back("'" + std::string(text) + "' is read as " + zoned_time(time.*end));
    }
    return time.*end;
  }
  /// For a command that acts on a time, so that its plan shows the time.
  void note_every_time() { notes_every_time_ = true; }
  /// The names of the choices are in lower case. The user may type either case.
  template <typename Value, typename Target>
  Option& choice(const char* names, const char* help, Target& target,
                 const std::vector<std::pair<std::string, Value>>& choices) {
    std::string listed;
    for (const auto& one : choices) listed += (listed.empty() ? "" : "|") + one.first;
    return parsed(names, listed.c_str(), help, target, [choices, listed](const std::string& text) {
      for (const auto& one : choices) {
        if (one.first == in_lower_case(text)) return one.second;
      }
      reject_value(text, "one of " + listed);
    });
  }

  [[nodiscard]] const std::vector<Option>& all() const { return all_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  template <typename Value>
  static constexpr std::int64_t largest() {
    return std::numeric_limits<
        std::conditional_t<std::is_integral_v<Value>, Value, std::int64_t>>::max();
  }

  std::vector<Option> all_;
  std::vector<std::string> notes_;
  bool notes_every_time_ = false;
};

}  // namespace mqstore::cli
