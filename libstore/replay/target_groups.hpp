#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "libstore/replay/target.hpp"

namespace mqstore::replay {

/// One queue of the target. Target::has_topic() must have been true.
struct TargetQueue {
  std::string topic, broker;
  std::int32_t id = 0;

  /// For an error message.
  [[nodiscard]] std::string describe() const;
  friend auto operator<=>(const TargetQueue&, const TargetQueue&) = default;
};

/// The consumer groups of the target, and their offsets. Every failure throws send_failed.
class TargetGroups {
 public:
  explicit TargetGroups(Target& target) : target_(target) {}

  [[nodiscard]] QueueRange range_of(const TargetQueue& queue);
  /// A broker may say 0 for a group that has committed nothing.
  [[nodiscard]] std::optional<QueueOffset> offset_of(const std::string& group,
                                                     const TargetQueue& queue);
  void set_offset(const std::string& group, const TargetQueue& queue, QueueOffset offset);

  /// These two ask the queue's broker.
  [[nodiscard]] bool has_consumers(const std::string& group, const TargetQueue& queue);
  /// `settings` is a JSON object. False if the broker has the group, or a proxy stands before it.
  bool create(const std::string& group, const std::string& settings, const TargetQueue& queue);

 private:
  [[nodiscard]] producer::Reply ask(std::int32_t code, const std::string& group,
                                    const TargetQueue& queue, const std::string& new_offset = {});
  /// Nothing if the server does not list them.
  [[nodiscard]] std::optional<std::set<std::string>> list_groups(const TargetQueue& queue);

  Target& target_;
  std::map<std::string, std::optional<std::set<std::string>>> groups_by_broker_;
};

}  // namespace mqstore::replay
