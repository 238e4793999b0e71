#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libstore/io/attributes.hpp"
#include "libstore/io/file.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

/// A file or directory before a repair, or after it.
struct Side {
  bool exists = false;
  std::int64_t size = 0;
  io::Attributes attributes;
  std::int64_t checksum = 0;  ///< Of the change's extents.
};

/// All that a repair does to one file or directory. Outside `extents` both sides read the same.
struct Change {
  std::string name;  ///< As StoreParts has it.
  bool is_directory = false;
  Side before, after;
  std::int64_t content_end = 0;  ///< From here on, both sides are zeros.
  std::vector<io::Extent> extents;
  /// The file exists on one side only, and comes or goes by a rename. `extents` are its two ends.
  bool is_moved = false;
};

[[nodiscard]] inline bool is_in_log(const Change& change) {
  return change.name.starts_with("commitlog") || change.name.starts_with("dledger");
}

/// What a resync reports, besides its actions.
struct ResyncFacts {
  std::optional<LogOffset> fork;
  std::int64_t discarded = 0;
};

/// The table of contents of a journal.
struct Manifest {
  std::int64_t fingerprint = 0;  ///< Of the files that do not change.
  std::vector<Change> changes;   ///< In the order in which they are made.
  /// What the repair reports. Here an action's file is relative to the store, where it lies inside.
  std::vector<RepairAction> actions;
  std::vector<LostMessages> lost;
  std::int64_t healed = 0;
  std::vector<Finding> warnings;
  std::optional<ResyncFacts> resync;
  /// If set, the files that are moved out wait in this directory, and not in the journal.
  std::filesystem::path kept_in;
};

[[nodiscard]] std::string print_manifest(const Manifest& manifest);

/// Throws bad_input if the text is damaged, and unsupported if a later mqstore wrote it.
[[nodiscard]] Manifest parse_manifest(std::string_view text);

}  // namespace mqstore
