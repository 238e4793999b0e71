#pragma once

#include <set>
#include <string>

#include "formats/failure.hpp"
#include "mqstore/selection.hpp"

namespace mqstore {

using NameSet = std::set<std::string, std::less<>>;

/// Whether it names particular messages, so that finding none is a "no".
[[nodiscard]] inline bool is_look_up(const Selection& s) {
  return !s.key.empty() || !s.id.empty() || s.at;
}

[[nodiscard]] inline bool has_topic_or_group(const Selection& s) {
  return !s.topic.empty() || !s.unconsumed_by.empty();
}

[[nodiscard]] inline bool has_count(const Selection& s) { return s.limit || s.last; }

/// Whether it has any condition besides those of the three functions above.
[[nodiscard]] inline bool has_filter(const Selection& s) {
  return s.queue_id || s.from_offset || s.begin || s.end || !s.tags.empty() || !s.where.empty() ||
         !s.grep.empty() || s.pending;
}

inline void require_first_name(const std::string& first, const std::vector<std::string>& others) {
  if (!first.empty() || others.empty()) return;
  fail(ErrorKind::bad_input, "a selection with other topics, keys or groups needs a first one");
}

[[nodiscard]] inline NameSet names_of(const std::string& first,
                                      const std::vector<std::string>& others) {
  require_first_name(first, others);
  NameSet names(others.begin(), others.end());
  if (!first.empty()) names.insert(first);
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
