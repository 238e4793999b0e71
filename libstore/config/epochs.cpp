#include "libstore/config/epochs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/hashes.hpp"
#include "formats/text.hpp"
#include "libstore/config/checkpoint.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/layout/log_paths.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kMostEpochFileBytes = 16 * kMiB;

std::string_view take_epoch_line(std::string_view& text) {
  std::string_view line = take_until(text, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

EpochText read_epoch_file(const Path& path, io::ReadErrors* errors) {
  if (!io::status_of(path, errors)) return {};
  const io::SmallFile file = io::try_read_file(path, kMostEpochFileBytes, errors);
  if (!file.problem.empty()) return {EpochText::State::inconsistent};
  return parse_epochs(file.text.value_or(""));
}

}  // namespace

StoreRole role_of(const Store& store) {
  if (store.dledger_directory()) return StoreRole::dledger;
  if (store.is_bare_log()) return StoreRole::plain;
  const BrokerConf& conf = store.settings().conf;
  const auto has_controller_files = [&] {
    return io::is_visible(epoch_path(store)) || io::is_visible(epoch_backup_path(store)) ||
           io::is_visible(store.root() / "brokerIdentity");
  };
  const auto mode = conf.flag("enableControllerMode");
  if (mode ? *mode : has_controller_files()) return StoreRole::controlled;
  return conf.text("brokerRole") == "SLAVE" ? StoreRole::slave : StoreRole::plain;
}

// The lines are: how many epochs; the CRC of the lines that follow, or 0; NUMBER-START for each.
EpochText parse_epochs(std::string_view text) {
  const auto count = parse_decimal<std::int32_t>(take_epoch_line(text));
  const auto crc = parse_decimal<std::int32_t>(take_epoch_line(text));
  if (!count || !crc) return {EpochText::State::unparsable};
  // A broker sums the lines with its own system's line ends, whichever the file has.
  std::string unix_lines, windows_lines;
  Epochs epochs;
  while (!text.empty()) {
    std::string_view line = take_epoch_line(text);
    unix_lines.append(line) += '\n';
    windows_lines.append(line) += "\r\n";
    while (line.ends_with('-')) line.remove_suffix(1);
    if (std::count(line.begin(), line.end(), '-') != 1) continue;
    const auto number = parse_decimal<std::int32_t>(take_until(line, '-'));
    const auto start = parse_decimal(line);
    if (!number || !start) return {EpochText::State::unparsable};
    epochs.push_back({*number, {*start}});
  }
  if (std::ssize(epochs) != *count ||
      (crc != 0 && crc != masked_crc32(unix_lines) && crc != masked_crc32(windows_lines))) {
    return {EpochText::State::inconsistent};
  }
  return {EpochText::State::sound, std::move(epochs)};
}

std::string encode_epochs(std::span<const Epoch> epochs) {
  std::string lines;
  for (const Epoch& epoch : epochs)
    lines += fmt::format("{}-{}\n", epoch.number, epoch.start.value);
  return fmt::format("{}\n{}\n{}", epochs.size(), masked_crc32(lines), lines);
}

Path epoch_path(const Store& store) {
  return own_path_in(store.settings().conf, "storePathEpochFile", store.root())
      .value_or(store.root() / "epochFileCheckpoint");
}

EpochFiles read_epochs(const Store& store) {
  if (store.is_bare_log()) return {};
  return {read_epoch_file(epoch_path(store), store.read_errors()),
          read_epoch_file(epoch_backup_path(store), store.read_errors())};
}

Epochs epochs_before(std::span<const Epoch> epochs, LogOffset end) {
  Epochs kept(epochs.begin(), epochs.end());
  std::erase_if(kept, [end](const Epoch& epoch) { return epoch.start >= end; });
  return kept;
}

std::optional<LogOffset> common_point(std::span<const Epoch> ours, LogOffset our_end,
                                      std::span<const Epoch> theirs, LogOffset their_end) {
  // Both lists rise, so one pass from their ends finds it.
  for (std::size_t i = ours.size(), k = theirs.size(); i > 0 && k > 0;) {
    if (ours[i - 1] == theirs[k - 1]) {
      return std::min(i < ours.size() ? ours[i].start : our_end,
                      k < theirs.size() ? theirs[k].start : their_end);
    }
    --(ours[i - 1].number > theirs[k - 1].number ? i : k);
  }
  return std::nullopt;
}

std::optional<LogOffset> confirm_offset(const Store& store) {
  if (role_of(store) != StoreRole::controlled) return std::nullopt;
  return read_checkpoint(store).confirmed;
}

}  // namespace mqstore
