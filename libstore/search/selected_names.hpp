#pragma once

#include <set>
#include <string>

#include "formats/failure.hpp"
#include "mqstore/selection.hpp"

namespace mqstore {

using NameSet = std::set<std::string, std::less<>>;

[[nodiscard]] inline NameSet names_of(const std::string& first,
                                      const std::vector<std::string>& others) {
  NameSet names(others.begin(), others.end());
  if (!first.empty()) {
    names.insert(first);
  } else if (!others.empty()) {
    fail(ErrorKind::bad_input, "a selection with other topics, keys or groups needs a first one");
  }
  return names;
}

[[nodiscard]] inline NameSet topics_of(const Selection& selection) {
  return names_of(selection.topic, selection.other_topics);
}

[[nodiscard]] inline NameSet keys_of(const Selection& selection) {
  return names_of(selection.key, selection.other_keys);
}

/// Those whose backlogs are selected.
[[nodiscard]] inline NameSet backlog_groups(const Selection& selection) {
  return names_of(selection.unconsumed_by, selection.other_groups);
}

/// As clients write it.
[[nodiscard]] inline std::string id_in_capitals(std::string id) {
  for (char& c : id) c = c >= 'a' && c <= 'f' ? static_cast<char>(c - 'a' + 'A') : c;
  return id;
}

[[nodiscard]] inline NameSet ids_of(const Selection& selection) {
  return selection.id.empty() ? NameSet{} : NameSet{selection.id, id_in_capitals(selection.id)};
}

}  // namespace mqstore
