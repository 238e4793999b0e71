#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/shared_options.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/text/human.hpp"

namespace mqstore::cli {
namespace {

class RebuildIndex : public Command {
 public:
  void declare(Options& options) override {
    store_.declare(options, CommandInfo::Kind::writes);
    declare_index_shape(options, shape_);
  }

  Exit run(Console& console) override {
    const RebuildIndexResult result = rebuild_index(store_.path, shape_, store_.options(console));
    if (store_.json) {
      console.print(json_line(result));
    } else {
      console.print(fmt::format("Scanned {}; the new index has {} in {}.\n",
                                counted(result.scanned, "record"), counted(result.keys, "key"),
                                counted(result.files, "file")));
    }
    return Exit::ok;
  }

 private:
  StoreArguments store_;
  IndexShape shape_;
};

}  // namespace

CommandInfo rebuild_index_command() {
  return {"rebuild-index", "Rebuild the key index (IndexFile) from the CommitLog",
          "  mqstore rebuild-index ~/store\n"
          "  mqstore rebuild-index ~/store -c conf/broker.conf\n",
          CommandInfo::Kind::writes, make_command<RebuildIndex>};
}

}  // namespace mqstore::cli
