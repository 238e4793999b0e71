#pragma once

#include <map>
#include <set>

#include "libstore/verify/heal_source.hpp"
#include "mqstore/check.hpp"

namespace mqstore {

// The findings about a source that are only notes. A journal keeps no severity, so it follows from
// the message.
inline constexpr const char* kSourceHasExpiredSegments =
    "its oldest segments are not taken: they are before the store's start, and the store's queues "
    "or their age show that they have expired or were never here";
inline constexpr const char* kSourceHasNothingMore =
    "this source has nothing intact that the store lacks. The rest of the two logs was not "
    "compared";
inline constexpr const char* kSourceHasNothingInCommon =
    "this source has no record in common with the store, and none that it lacks";

/// A note for those messages, and a warning for any other.
[[nodiscard]] Severity severity_of_warning(std::string_view message);

/// Keeps a few warnings of each kind for each source.
class SourceWarnings {
 public:
  void add(const HealSource& source, const char* code, std::optional<LogOffset> at,
           std::string message, std::string fix = {});
  void forget(std::string_view code);
  void forget(std::string_view code, LogOffset at);
  [[nodiscard]] bool names(const HealSource& source) const;
  [[nodiscard]] std::vector<Finding> all() const;

 private:
  struct Kind {
    std::set<LogOffset> places;
    std::vector<Finding> findings;
  };
  std::map<std::pair<Path, std::string_view>, Kind> kinds_;
};

}  // namespace mqstore
