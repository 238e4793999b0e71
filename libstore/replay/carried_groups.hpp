#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "libstore/queue/queue_map.hpp"
#include "libstore/replay/message_rules.hpp"
#include "libstore/search/replay_source.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore::replay {

/// Which messages of a replay each group must get, and which it must be set past. Contacts nobody.
///
/// A group has one offset for a queue. So in each stream (see replay.cpp), what is not for a group
/// must come before all that is. Whatever breaks this is refused with bad_input.
class CarriedGroups {
 public:
  struct Group {
    std::string name, target_name;
    std::string retry_topic;  ///< In the store.
    SourceGroup source;
    std::set<std::string> target_topics;  ///< With their namespace. Its retry topic is one.
    std::int64_t backlog = 0;
  };

  /// One group's part in a stream.
  struct Share {
    bool reads = false;       ///< Whether it reads the stream's topic at all.
    std::int64_t passed = 0;  ///< How many messages at the start are not for it.
    bool gets_any = false;
  };

  struct Stream {
    std::string target_topic;
    std::vector<Share> shares;  ///< In the order of groups().
  };

  /// What to read for `selection`. Its topic is left out, since retries lie under other names.
  [[nodiscard]] static Selection whole_backlogs(const Selection& selection,
                                                const ReplayOptions& options);

  /// `options` must outlive it.
  CarriedGroups(ReplaySource& source, const Selection& selection, const ReplayOptions& options);

  /// Keeps a group's retry in that group's retry topic. False if the message's topic is not moved.
  [[nodiscard]] bool reroute(const Match& match, Routing& routing) const;
  /// Takes each message that is to be sent, in order.
  void add(const Match& match, const Routing& routing);

  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  [[nodiscard]] const QueueMap<Stream>& streams() const { return streams_; }
  /// The store's name for each ordinary topic that a group reads on the target.
  [[nodiscard]] const std::map<std::string, std::string>& source_topics() const {
    return source_topics_;
  }
  [[nodiscard]] std::map<std::string, std::int64_t> backlogs() const;

 private:
  [[nodiscard]] bool is_selected(std::string_view topic) const {
    return only_topics_.empty() || only_topics_.contains(topic);
  }
  void add_group(const std::string& name, SourceGroup source);
  Stream& stream_for(const Routing& routing);
  [[nodiscard]] std::string on_target(std::string_view name) const;

  const ReplayOptions& options_;
  NameSet only_topics_;
  std::vector<Group> groups_;
  std::map<std::string, std::string> source_topics_;
  QueueMap<Stream> streams_;
};

}  // namespace mqstore::replay
