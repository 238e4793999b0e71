#include "libstore/layout/command_line.hpp"

#include <fmt/core.h>

#include "formats/shell_word.hpp"

namespace mqstore {

std::string command_for(const Store& store, std::string_view name, std::string_view options) {
  const Path& conf = store.options().broker_conf;
  return fmt::format("mqstore {} {}{}{}{}", name, shell_word(store.root().native()),
                     conf.empty() ? "" : " -c " + shell_word(conf.native()),
                     options.empty() ? "" : " ", options);
}

}  // namespace mqstore
