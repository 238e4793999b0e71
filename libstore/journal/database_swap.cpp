#include "libstore/journal/database_swap.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore {

std::unique_ptr<rocks::Writer> begin_database(const JournalDraft& draft, const Path& directory,
                                              const std::vector<std::string>& families) {
  std::int64_t last_number = 0;
  for (const auto& entry : io::list_directory(directory)) {
    if (entry.is_directory || !rocks::is_database_file(entry.name)) continue;
    std::string_view name = entry.name;
    if (name.starts_with("MANIFEST-")) name.remove_prefix(name.find('-') + 1);
    last_number = std::max<std::int64_t>(
        last_number, parse_decimal<std::int32_t>(take_until(name, '.')).value_or(0));
  }
  const Path staged = draft.staged(directory);
  if (last_number > 0) {
    // RocksDB numbers its new files after a table that it finds, and deletes that table.
    rocks::write_database(staged, families)->finish();
    std::ignore = io::File::open_for_writing(staged / fmt::format("{:06}.sst", last_number + 100));
  }
  return rocks::write_database(staged, families);
}

void stage_database(JournalDraft& draft, const Path& directory) {
  auto files = io::list_directory(draft.staged(directory));
  std::erase_if(files, [](const auto& one) { return one.is_directory; });  // Under double write.
  for (const auto& file : files) {
    if (file.name != "CURRENT") draft.replace(directory / file.name);
  }
  const std::string current = io::read_file(draft.staged(directory) / "CURRENT", kKiB).value();
  draft.write(directory / "CURRENT", current);
  for (const auto& old : io::list_directory(directory)) {
    const auto is_same = [&](const auto& file) { return file.name == old.name; };
    if (!old.is_directory && rocks::is_database_file(old.name) && !old.name.starts_with("LOG") &&
        std::none_of(files.begin(), files.end(), is_same)) {
      draft.remove(directory / old.name);
    }
  }
}

}  // namespace mqstore
