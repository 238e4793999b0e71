#pragma once

#include <set>
#include <string>
#include <vector>

#include "libstore/layout/store.hpp"

namespace mqstore {

/// The parts of a store that the journal may change, under names that still hold when the store has
/// been moved: "config/topics.json", or "commitlog.1/..." for the second log directory.
class StoreParts {
 public:
  /// Ends the name under which the new content of a text file is written.
  static constexpr std::string_view kScratchSuffix = ".mqstore-tmp";

  explicit StoreParts(const Store& store);

  /// Whether the file is only ever replaced as a whole.
  [[nodiscard]] static bool is_text(std::string_view name) {
    return name.starts_with("config/") || name == "settings" || name.starts_with("epochs") ||
           name.starts_with("dledger-checkpoint") || is_database_switch(name);
  }
  /// Whether the file says which other files make up a database.
  [[nodiscard]] static bool is_database_switch(std::string_view name) {
    return name.ends_with("/CURRENT");
  }

  /// `path` must lie in one of the parts. Throws unsupported if a journal could not record it.
  [[nodiscard]] std::string name_of(const Path& path) const;
  /// Takes untrusted names: throws bad_input if one leads out of the parts, and unsupported if it
  /// leads through a link below the top of one.
  [[nodiscard]] Path path_of(std::string_view name) const;
  /// The top of the part in which the name lies.
  [[nodiscard]] Path top_of(std::string_view name) const;

  /// Changes when a broker or writer has worked on any file other than those named. It depends on
  /// no file's time, and reads only the ends of the large ones.
  [[nodiscard]] std::int64_t fingerprint(const std::set<std::string_view>& except) const;

 private:
  struct Part {
    std::string name;
    Path top;
    /// Journals of release 1.0 leave some out. Those change only together with others.
    bool is_in_fingerprint = true;
  };
  Path root_;
  std::vector<Part> parts_;
};

/// `top` / `relative`, checked as by StoreParts::path_of().
[[nodiscard]] Path path_below(const Path& top, std::string_view relative);

}  // namespace mqstore
