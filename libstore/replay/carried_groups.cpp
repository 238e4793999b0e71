#include "libstore/replay/carried_groups.hpp"

#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/producer/options.hpp"
#include "libstore/producer/send_request.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore::replay {
namespace {

/// A retry that is still delayed counts as in its retry topic.
std::string_view topic_as_consumed(const Match& match) {
  const auto& pending = match.pending();
  return pending ? pending->real_topic : match.record().topic();
}

bool is_in_backlog(const SourceGroup& group, const QueueKey& queue, const Match& match) {
  if (!group.topics.contains(queue.topic)) return false;
  const auto committed = group.offsets.find(queue);
  return match.pending() || committed == group.offsets.end() ||
         match.record().queue_offset() >= committed->second;
}

}  // namespace

Selection CarriedGroups::whole_backlogs(const Selection& selection, const ReplayOptions& options) {
  const Selection& s = selection;
  if (s.unconsumed_by.empty()) {
    fail(ErrorKind::bad_input, "--carry-offsets needs -g GROUP and --unconsumed");
  }
  if (is_look_up(s) || has_filter(s) || has_count(s)) {
    fail(ErrorKind::bad_input,
         "--carry-offsets allows only the selectors -g, --unconsumed, -t and --scan: a group would "
         "miss what the others leave out");
  }
  if (options.follow) {
    fail(ErrorKind::bad_input,
         "--carry-offsets cannot be used with --follow: the consumer offsets are set after "
         "everything is sent");
  }
  return {.unconsumed_by = s.unconsumed_by, .scan = s.scan, .other_groups = s.other_groups};
}

CarriedGroups::CarriedGroups(ReplaySource& source, const Selection& selection,
                             const ReplayOptions& options)
    : options_(options), only_topics_(topics_of(selection)) {
  const std::set<std::string> popping = source.groups_with_open_pops();
  for (const std::string& name : backlog_groups(selection)) {
    if (popping.contains(name)) {
      fail(ErrorKind::bad_input,
           "cannot carry the consumer offsets of group '{}': it has popped messages that it may "
           "not have acknowledged, and would miss those. Let the broker run without its consumers "
           "until their invisible time is over",
           name);
    }
    add_group(name, source.group(name));
  }
}

void CarriedGroups::add_group(const std::string& name, SourceGroup source) {
  Group group{name, on_target(name), std::string(topic_name::kRetryPrefix) + name,
              std::move(source)};
  producer::check_group(group.target_name);
  for (const auto& committed : group.source.offsets) {
    const std::string& topic = committed.first.topic;
    if (is_lmq(topic)) {
      fail(ErrorKind::bad_input,
           "cannot carry the consumer offsets of group '{}': it reads the LMQ '{}', and the target "
           "gives an LMQ new offsets",
           name, printable(topic));
    }
    if (is_retry_topic(topic) || is_system_topic(topic)) continue;
    if (!is_selected(topic)) continue;
    const auto mapped = options_.topic_map.find(topic);
    const std::string target =
        on_target(mapped == options_.topic_map.end() ? topic : mapped->second);
    producer::check_sendable_topic(target);
    group.target_topics.insert(target);
    source_topics_[target] = topic;
  }
  if (group.target_topics.empty()) {
    fail(ErrorKind::bad_input,
         "cannot carry the consumer offsets of group '{}': it has committed no offset in {}", name,
         only_topics_.empty() ? "any ordinary topic" : "an ordinary topic that -t names");
  }
  group.target_topics.insert(on_target(group.retry_topic));
  groups_.push_back(std::move(group));
}

bool CarriedGroups::reroute(const Match& match, Routing& routing) const {
  if (!is_selected(routing.source_topic)) return false;
  if (routing.skip || !routing.is_retry) return true;
  for (const Group& group : groups_) {
    if (group.retry_topic != topic_as_consumed(match)) continue;
    if (options_.topic_map.contains(group.retry_topic)) {
      fail(ErrorKind::bad_input, "with --carry-offsets, '{}' moves with its group; do not map it",
           group.retry_topic);
    }
    routing.retry_of = routing.topic;
    routing.topic = group.retry_topic;
    routing.queue_id = 0;  // The one queue that every retry topic has.
    routing.is_retry = false;
  }
  return true;
}

void CarriedGroups::add(const Match& match, const Routing& routing) {
  const RecordView& record = match.record();
  const QueueKey queue{std::string(topic_as_consumed(match)), record.queue_id()};
  Stream& stream = stream_for(routing);
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    Group& group = groups_[i];
    Share& share = stream.shares[i];
    const auto refuse = [&](std::string_view cause) {
      fail(ErrorKind::bad_input,
           "cannot carry the consumer offsets of group '{}': the message at log offset {} goes "
           "from '{}' to '{}', {}",
           group.name, record.log_offset().value, printable(queue.topic), stream.target_topic,
           cause);
    };
    if (is_in_backlog(group.source, queue, match)) {
      if (!share.reads) refuse("which the group does not read");
      share.gets_any = true;
      ++group.backlog;
    } else if (share.reads) {
      if (share.gets_any) {
        refuse(
            "and is not for this group, but would come after messages that are for it. Move the "
            "groups to separate topics, and do not map two topics to the same one");
      }
      if (!find_property(record.properties(), producer::kPriority).empty()) {
        refuse("where its priority chooses the queue, so the group cannot be set past it");
      }
      ++share.passed;
    }
  }
}

CarriedGroups::Stream& CarriedGroups::stream_for(const Routing& routing) {
  const QueueRef key(routing.topic, routing.queue_id);
  if (const auto found = streams_.find(key); found != streams_.end()) return found->second;
  Stream stream{on_target(routing.topic)};
  for (const Group& group : groups_) {
    stream.shares.push_back({.reads = group.target_topics.contains(stream.target_topic)});
  }
  return streams_[key.key()] = std::move(stream);
}

std::map<std::string, std::int64_t> CarriedGroups::backlogs() const {
  std::map<std::string, std::int64_t> counts;
  for (const Group& group : groups_) counts[group.target_name] = group.backlog;
  return counts;
}

std::string CarriedGroups::on_target(std::string_view name) const {
  return producer::with_namespace(options_.sending.producer.name_space, name);
}

}  // namespace mqstore::replay
