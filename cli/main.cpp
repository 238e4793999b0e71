#include <fmt/core.h>

#include <csignal>
#include <span>

#include "cli/commands/commands.hpp"
#include "cli/framework/command_line.hpp"
#include "formats/failure.hpp"
#include "formats/nearest.hpp"

namespace mqstore::cli {
namespace {

/// In the order of --help.
std::vector<CommandInfo> all_commands() {
  return {
      stat_command(),   dump_command(),    trace_command(),         offsets_command(),
      diff_command(),   dump_cq_command(), query_offset_command(),  check_in_disk_command(),
      append_command(), reput_command(),   rebuild_index_command(), verify_command(),
      repair_command(), resync_command(),  copy_command(),          trim_command(),
      erase_command(),  send_command(),    replay_command(),
  };
}

std::string overview() {
  std::string text =
      "Write, inspect, repair and replay Apache RocketMQ stores, with no JVM.\n\n"
      "Usage: mqstore COMMAND STORE [options]\n\nCommands:\n";
  for (const CommandInfo& info : all_commands()) {
    text += fmt::format("  {:<15}{}\n", info.name, info.summary);
  }
  return text +
         "\nOptions:\n"
         "  -h,--help      Print this, or after a command its options and examples\n"
         "  --version      Print the version\n"
         "\nExamples:\n"
         "  mqstore stat ~/store\n"
         "  mqstore dump ~/store -k order-17\n"
         "  mqstore verify ~/store\n"
         "\nSee also: man mqstore\n";
}

CommandInfo find_command(std::string_view name) {
  std::vector<std::string> known{"--help", "--version"};
  for (const CommandInfo& info : all_commands()) {
    if (info.name == name) return info;
    known.emplace_back(info.name);
  }
  fail(ErrorKind::bad_input, "'{}' is not a command{}\nSee 'mqstore --help'.", name,
       did_you_mean(name, known));
}

Exit run_command(const CommandInfo& info, std::span<char*> arguments, Console& console) {
  const auto command = info.make();
  const auto help = parse_command_line(info, *command, arguments, console);
  try {
    if (help) console.print(*help);
    const Exit exit = help ? Exit::ok : command->run(console);
    console.flush();
    return console.has_read_errors() && exit <= Exit::no ? Exit::incomplete : exit;
  } catch (const ClosedOutput&) {
    if (help || info.kind == CommandInfo::Kind::reads) return Exit::ok;
    throw;
  }
}

Exit run(std::span<char*> arguments, Console& console) {
  if (arguments.empty()) fail(ErrorKind::bad_input, "name a command\n\n{}", overview());
  const std::string_view first = arguments.front();
  if (first == "help" && arguments.size() > 1) {
    std::string flag = "--help";
    char* asked = flag.data();
    return run_command(find_command(arguments[1]), {&asked, 1}, console);
  }
  if (first != "--version" && first != "--help" && first != "-h" && first != "help") {
    return run_command(find_command(first), arguments.subspan(1), console);
  }
  console.print(first == "--version" ? "mqstore " MQSTORE_VERSION "\n" : overview());
  console.flush();
  return Exit::ok;
}

/// What was printed before the failure still counts, if it can be written.
Exit report(Console& console, std::string_view what, Exit exit) {
  try {
    console.flush();
  } catch (const Error&) {
    exit = Exit::failed;
  }
  console.error(what);
  return exit;
}

Exit run_and_report(std::span<char*> arguments) {
  Console console;
  try {
    return run(arguments, console);
  } catch (const Error& error) {
    return report(console, error.what(),
                  error.kind() == ErrorKind::in_use ? Exit::in_use : Exit::failed);
  } catch (const std::bad_alloc&) {
    return report(console, "out of memory", Exit::failed);
  } catch (const std::exception& error) {
    return report(console, error.what(), Exit::failed);
  }
}

}  // namespace
}  // namespace mqstore::cli

int main(int argc, char** argv) {
  // A closed pipe and a limit on file size then show as errors of the write that meets them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(mqstore::cli::run_and_report({argv + 1, argv + argc}));
}
