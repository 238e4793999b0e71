#include "libstore/replay/target_groups.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/broker_json.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::replay {
namespace {

void require_success(const producer::Reply& reply, const std::string& action) {
  if (reply.has_code(reply_code::kSuccess)) return;
  fail(ErrorKind::send_failed, "cannot {}: {}", action, reply.describe());
}

QueueOffset offset_in(const producer::Reply& reply, const std::string& action) {
  require_success(reply, action);
  const auto offset =
      reply.frame ? parse_decimal(reply.frame->header.field("offset")) : std::nullopt;
  if (!offset || *offset < -1) {
    fail(ErrorKind::send_failed, "cannot {}: the answer has no valid offset", action);
  }
  return {std::max<std::int64_t>(*offset, 0)};  // A queue that was never written may have -1.
}

}  // namespace

std::string TargetQueue::describe() const {
  return fmt::format("queue {} of topic '{}' on {}", id, topic, printable(broker));
}

QueueRange TargetGroups::range_of(const TargetQueue& queue) {
  const std::string action = "get the range of " + queue.describe();
  const QueueOffset min = offset_in(ask(request_code::kMinOffset, {}, queue), action);
  const QueueOffset max = offset_in(ask(request_code::kMaxOffset, {}, queue), action);
  return {std::min(min, max), max};
}

std::optional<QueueOffset> TargetGroups::offset_of(const std::string& group,
                                                   const TargetQueue& queue) {
  const producer::Reply reply = ask(request_code::kQueryOffset, group, queue);
  if (reply.has_code(reply_code::kNotFound)) return std::nullopt;
  return offset_in(reply,
                   fmt::format("get the offset of group '{}' in {}", group, queue.describe()));
}

void TargetGroups::set_offset(const std::string& group, const TargetQueue& queue,
                              QueueOffset offset) {
  const producer::Reply reply =
      ask(request_code::kUpdateOffset, group, queue, std::to_string(offset.value));
  if (reply.has_code(reply_code::kNoGroup)) {
    fail(ErrorKind::send_failed,
         "{} has no group '{}'. Through a proxy, no group can be created; create it with mqadmin "
         "first",
         printable(queue.broker), group);
  }
  const std::string action = fmt::format("set group '{}' in {}", group, queue.describe());
  require_success(reply, action);
  // A 5.x broker reports success, but keeps the offset of a reset that no consumer has yet taken.
  if (reply.frame && !reply.frame->header.remark.empty()) {
    fail(ErrorKind::send_failed, "cannot {}: {}", action, reply.describe());
  }
}

bool TargetGroups::has_consumers(const std::string& group, const TargetQueue& queue) {
  const producer::Reply reply = ask(request_code::kConsumers, group, queue);
  if (reply.has_code(reply_code::kNoConsumer)) return false;
  require_success(
      reply, fmt::format("list the consumers of group '{}' on {}", group, printable(queue.broker)));
  return !read_object(reply, queue.broker)["connectionSet"].empty();
}

bool TargetGroups::create(const std::string& group, const std::string& settings,
                          const TargetQueue& queue) {
  const auto [known, is_new] = groups_by_broker_.try_emplace(queue.broker);
  std::optional<std::set<std::string>>& listed = known->second;
  if (is_new) listed = list_groups(queue);
  if (!listed || !listed->insert(group).second) return false;
  nlohmann::json config = parse_broker_json(settings);
  config["groupName"] = group;
  require_success(target_.ask(queue.topic, queue.broker, {request_code::kCreateGroup},
                              print_broker_json(config)),
                  fmt::format("create group '{}' on {}", group, printable(queue.broker)));
  return true;
}

std::optional<std::set<std::string>> TargetGroups::list_groups(const TargetQueue& queue) {
  const producer::Reply reply = target_.ask(queue.topic, queue.broker, {request_code::kAllGroups});
  if (reply.has_code(reply_code::kNotSupported)) return std::nullopt;
  require_success(reply, "list the groups of " + printable(queue.broker));
  nlohmann::json document = read_object(reply, queue.broker);
  std::set<std::string> names;
  for (const auto& group : document["subscriptionGroupTable"].items()) names.insert(group.key());
  return names;
}

producer::Reply TargetGroups::ask(std::int32_t code, const std::string& group,
                                  const TargetQueue& queue, const std::string& new_offset) {
  return target_.ask(queue.topic, queue.broker,
                     {code,
                      {{"consumerGroup", group},
                       {"topic", queue.topic},
                       {"queueId", std::to_string(queue.id)},
                       {"commitOffset", new_offset}}});
}

}  // namespace mqstore::replay
