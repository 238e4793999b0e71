#include "cli/framework/store_arguments.hpp"

namespace mqstore::cli {
namespace {

constexpr int kMaxJobs = 256;

}  // namespace

void StoreArguments::declare(Options& declared, CommandInfo::Kind kind) {
  declared.text("STORE", "", "The broker's storePathRootDir", path).required();
  declared.text_or_empty("-c,--broker-conf", "FILE",
                         "The broker's conf, for settings that the store's files do not show",
                         options_.broker_conf);
  declared.number<unsigned>("-j,--jobs", "N", "Threads to use (default: one per core, at most 8)",
                            options_.jobs, 1, kMaxJobs);
  declared.flag("--json", "Print reports as one JSON object", json);
  if (kind == CommandInfo::Kind::reads) return;
  declared.parsed(
      "--wait", "SECONDS", "How long to wait for another mqstore (default 60)", options_.lock_wait,
      [](const std::string& text) { return std::chrono::milliseconds(parse_seconds(text)); });
}

StoreOptions StoreArguments::options(Console& console) const {
  StoreOptions result = options_;
  result.on_warning = [&console](std::string_view text) { console.warn(text); };
  result.on_progress = [&console](std::int64_t done, std::int64_t total) {
    console.progress(done, total);
  };
  result.on_read_error = [&console](const std::filesystem::path& file, std::int64_t offset) {
    console.read_error(file.native(), offset);
  };
  return result;
}

}  // namespace mqstore::cli
