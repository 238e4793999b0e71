#include "cli/text/terminal.hpp"
#include "cli/text/environment.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>

namespace mqstore::cli {
namespace {

constexpr std::size_t kUsualColumns = 80;

}  // namespace

Terminal Terminal::of(std::FILE* stream) {
  if (isatty(fileno(stream)) == 0) return {};
  winsize size{};
  ioctl(fileno(stream), TIOCGWINSZ, &size);
  return {
      .columns = size.ws_col > 0 ? size.ws_col : kUsualColumns,
      .colour = environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb"};
}

std::string Terminal::paint(Style style, std::string_view text) const {
  constexpr std::array kCodes = {0, 1, 2, 32, 33, 31, 36};  // In the order of Style.
  if (!colour || style == Style::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(style)), text);
}

}  // namespace mqstore::cli
