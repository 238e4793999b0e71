#pragma once

#include <optional>
#include <vector>

#include "libstore/layout/broker_conf.hpp"

// From the paths in a conf to directories on this host. A copy of a store must never be mistaken
// for its original, so what lies under the conf's storePathRootDir is looked for under the store
// that the user named. A relative path starts at the conf's own directory.
namespace mqstore {

enum class Spelling {
  untrimmed,  ///< As a broker before 5.2.0 takes a path: with any blanks at its end.
  trimmed,    ///< As a later one does. Both keep a blank after a comma, and misread UTF-8.
  intended,   ///< Whichever of those exists, else what the writer of the conf meant.
};

struct LogPaths {
  std::vector<io::Path> writable, read_only;  ///< No writable one if the conf names none.
  std::optional<io::Path> dledger_parent;
  /// One that lies outside the store, though the conf's root is not that store.
  std::optional<io::Path> foreign;
};

[[nodiscard]] LogPaths log_paths_in(const BrokerConf& conf, const io::Path& store_root,
                                    Spelling spelling = Spelling::intended);

/// Where another key of the conf leads. Nothing if it is not set, or leads to a file of another
/// store than this one.
[[nodiscard]] std::optional<io::Path> own_path_in(const BrokerConf& conf, std::string_view key,
                                                  const io::Path& store_root);

/// storePathRootDir, if the conf has it. A Windows path begins "/d:/".
[[nodiscard]] std::optional<io::Path> root_in(const BrokerConf& conf,
                                              Spelling spelling = Spelling::intended);

/// Whether the path could be ~/store of the broker's user, which is the default root.
[[nodiscard]] bool is_default_root(const io::Path& path);

/// Whether a broker with this conf is meant to run on this very directory, and not on an original.
[[nodiscard]] bool names_store(const BrokerConf& conf, const io::Path& store_root);

/// Whether the conf's root does not exist here, or it has none and a Windows path for the log.
[[nodiscard]] bool is_of_another_host(const BrokerConf& conf);

[[nodiscard]] bool is_same_place(const io::Path& a, const io::Path& b);

/// Whether the directory has a file that is not empty, and whose name begins like a segment's.
[[nodiscard]] bool holds_segments(const io::Path& directory);

/// Whether a log in `directory` would share it with the store's other files, or lie among them.
[[nodiscard]] bool overlaps_store(const io::Path& directory, const io::Path& store_root);

}  // namespace mqstore
