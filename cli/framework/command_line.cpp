#include "cli/framework/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/text/width.hpp"
#include "formats/failure.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kHelpColumn = 30, kHelpWidth = 80;

// Values reach us as text: CLI11's own conversions read a leading zero as octal and let -1 wrap.
void add_option(CLI::App& app, const Option& option) {
  const std::string help = wrap(option.help, kHelpWidth - kHelpColumn);
  if (option.arity == Option::Arity::flag) {
    app.add_flag_callback(
        option.names, [&option] { option.take({}); }, help);
    return;
  }
  const auto take = [&option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) option.take(value);
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", option.names.substr(option.names.rfind(',') + 1), error.what());
    }
    return true;
  };
  CLI::Option* added = app.add_option(option.names, take, help);
  added->type_name(option.value_name)->required(option.is_required);
  if (option.arity != Option::Arity::many) return;
  added->take_all();
  if (added->get_positional()) added->expected(1, -1)->allow_extra_args();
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
  for (const Option& option : options.all()) add_option(app, option);
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::Error& error) {
    fail(ErrorKind::bad_input, "{}; see 'mqstore {} --help'", error.what(), info.name);
  }
  for (const std::string& note : options.notes()) console.note(note);
  return std::nullopt;
}

}  // namespace mqstore::cli
