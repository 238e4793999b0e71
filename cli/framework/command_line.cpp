#include "cli/framework/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/text/width.hpp"
#include "formats/failure.hpp"
#include "formats/nearest.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kHelpColumn = 30, kHelpWidth = 80;

std::string long_name(const Option& option) {
  return option.names.substr(option.names.rfind(',') + 1);
}

// Values reach us as text: CLI11's own conversions read a leading zero as octal and let -1 wrap.
CLI::Option* add_option(CLI::App& app, const Option& option) {
  const std::string help = wrap(option.help, kHelpWidth - kHelpColumn);
  if (option.arity == Option::Arity::flag) {
    return app.add_flag_callback(
        option.names, [&option] { option.take({}); }, help);
  }
  const auto take = [&option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) option.take(value);
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", long_name(option), error.what());
    }
    return true;
  };
  CLI::Option* added = app.add_option(option.names, take, help);
  added->type_name(option.value_name)->required(option.is_required);
  if (option.arity != Option::Arity::many) return added;
  added->take_all();
  if (added->get_positional()) added->expected(1, -1)->allow_extra_args();
  return added;
}

/// Why the parser has refused, in our words.
std::string describe_refusal(const CLI::App& app, const CLI::Error& error,
                             const std::map<const Option*, CLI::Option*>& options,
                             std::span<char*> arguments) {
  std::vector<std::string> extras = app.remaining(), known{"--help"};
  std::erase(extras, "--");
  for (const auto& [option, parsed] : options) known.push_back(long_name(*option));
  for (const std::string& extra : extras) {
    if (!extra.starts_with('-')) continue;
    const std::string name = extra.substr(0, extra.find('='));
    return fmt::format("there is no option {}{}", printable(name),
                       name.starts_with("--") ? did_you_mean(name, known) : "");
  }
  for (const auto& [option, parsed] : options) {
    const std::string name = long_name(*option);
    if (option->arity == Option::Arity::one && parsed->count() > 1) {
      return name + " may be given only once";
    }
    const auto gives_value = [&](std::string_view word) { return word.starts_with(name + '='); };
    if (option->arity == Option::Arity::flag) {
      if (std::ranges::any_of(arguments, gives_value)) return name + " takes no value";
    } else if (dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr &&
               parsed->nonpositional() && parsed->check_name(arguments.back())) {
      return fmt::format("{} needs a value: {}", name, option->value_name);
    }
  }
  if (!extras.empty()) {
    return fmt::format("'{}' is one argument too many; put a value with spaces in quotes",
                       printable(extras.front()));
  }
  for (const auto& [option, parsed] : options) {
    if (option->is_required && parsed->count() == 0) return long_name(*option) + " is missing";
  }
  return "the arguments do not fit this command";
}

}  // namespace

std::optional<std::string> parse_command_line(const CommandInfo& info, Command& command,
                                              std::span<char*> arguments, Console& console) {
  Options options;
  command.declare(options);
  CLI::App app(std::string(info.summary), fmt::format("mqstore {}", info.name));
  app.get_formatter()->column_width(kHelpColumn);
  app.get_formatter()->label("REQUIRED", "(needed)");
  app.footer(fmt::format("Examples:\n{}\nSee also: man mqstore-{}", info.examples, info.name));
  std::map<const Option*, CLI::Option*> added;
  for (const Option& option : options.all()) added[&option] = add_option(app, option);
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::Error& error) {
    fail(ErrorKind::bad_input, "{}\nSee 'mqstore {} --help'.",
         describe_refusal(app, error, added, arguments), info.name);
  }
  for (const std::string& note : options.notes()) console.note(note);
  return std::nullopt;
}

}  // namespace mqstore::cli
