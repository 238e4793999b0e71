#include "libstore/layout/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace mqstore {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+%@:,=").find(static_cast<char>(c)) != std::string::npos;
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string command_for(const Store& store, std::string_view name, std::string_view options) {
  const Path& conf = store.options().broker_conf;
  return fmt::format("mqstore {} {}{}{}{}", name, shell_word(store.root()),
                     conf.empty() ? "" : " -c " + shell_word(conf), options.empty() ? "" : " ",
                     options);
}

}  // namespace mqstore
