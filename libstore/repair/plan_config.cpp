#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "formats/broker_json.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/repair/plan.hpp"
#include "libstore/verify/wording.hpp"

namespace mqstore::check {
namespace {

using nlohmann::json;

void add_action(RepairPlan& plan, const char* code, std::string_view name, std::string message) {
  plan.report.actions.push_back({code, plan.survey.store.config_path(name), std::move(message)});
}

/// The groups that have committed an offset, or have dead letters.
json rebuild_groups(const Survey& survey) {
  json table = json::object();
  const auto list = [&table](std::string_view group) {
    if (!group.empty() && is_utf8(group)) table[std::string(group)] = {{"groupName", group}};
  };
  const std::string name = ConsumerOffsets::file_name(survey.store);
  for_each_position(ConfigFile(survey.store, name).document(), name,
                    [&](std::string_view group, const QueueKey&, json&) { list(group); });
  for (const QueueVerdict& queue : survey.queues) {
    const std::string_view topic = queue.key().topic;
    if (topic.starts_with(topic_name::kDeadLetterPrefix))
      list(topic.substr(topic_name::kDeadLetterPrefix.size()));
  }
  return {{"subscriptionGroupTable", table}};
}

void plan_table(RepairPlan& plan, const TableFault& table) {
  const std::string backup = table.name + ".bak";
  if (table.has_backup) {
    plan.config_files[table.name] =
        print_broker_json(ConfigFile(plan.survey.store, table.name).document());
    return add_action(plan, "restore-config", table.name,
                      "restore it from its .bak, which may be older");
  }
  // A broker that finds neither file starts with an empty table.
  plan.config_files[table.name] = plan.config_files[backup] = std::nullopt;
  if (table.name == kGroupsFile)
    plan.config_files[table.name] = print_broker_json(rebuild_groups(plan.survey));
  const bool is_rebuilt = table.name == kGroupsFile || table.name == kTopicsFile;
  add_action(
      plan, "reset-config", table.name,
      fmt::format("{}; {}", is_rebuilt ? "rebuild it from the store" : "set it aside", table.loss));
}

void plan_topics(RepairPlan& plan) {
  TopicTable table(plan.survey.store);
  NameList names;
  for (const TopicFault& fault : plan.survey.config.topics) {
    if (fault.kind == TopicFault::Kind::wrong_type) continue;
    table.ensure(fault.topic, fault.queues, fault.queue_kind);
    names.add(fault.topic);
  }
  if (!table.update_document()) return;
  plan.config_files[std::string(kTopicsFile)] = print_broker_json(table.file().document());
  add_action(plan, "list-topics", kTopicsFile,
             fmt::format("list {} with every queue that has messages: {}",
                         quantity(names.count(), "topic"), names.text()));
}

std::string with_timer_pulled_back(const Store& store, QueueOffset max) {
  std::string bytes = io::read_file(store.config_path(kTimerFile), kMiB).value_or("");
  bytes.resize(std::max<std::size_t>(bytes.size(), kTimerOffsetsAt.back() + sizeof max));
  for (const std::int64_t at : kTimerOffsetsAt) {
    store_be(&bytes[at], std::min(load_be<std::int64_t>(&bytes[at]), max.value));
  }
  return bytes;
}

void plan_positions(RepairPlan& plan) {
  const Store& store = plan.survey.store;
  std::map<std::string, std::map<std::pair<std::string_view, QueueKey>, QueueOffset>> by_file;
  for (const Overshoot& position : plan.survey.config.overshoots) {
    add_action(plan, "pull-back", position.file,
               fmt::format("move {} from offset {} back to {}, the end of its queue",
                           phrase(position), position.offset.value, position.max.value));
    if (position.file == kTimerFile) {
      plan.config_files[position.file] = with_timer_pulled_back(store, position.max);
    } else {
      by_file[position.file][{position.group, position.queue}] = position.max;
    }
  }
  for (const auto& limits : by_file) {
    ConfigFile file(store, limits.first);
    for_each_position(file.document(), limits.first,
                      [&](std::string_view group, const QueueKey& queue, json& value) {
                        const auto limit = limits.second.find({group, queue});
                        if (limit != limits.second.end()) value = limit->second.value;
                      });
    plan.config_files[limits.first] = print_broker_json(file.document());
  }
}

}  // namespace

void plan_config(RepairPlan& plan, const RepairChoices& choices) {
  const ConfigFacts& facts = plan.survey.config;
  for (const TableFault& table : facts.tables) plan_table(plan, table);
  // A store that no broker has served has no config/, and is not damaged for that.
  if (!facts.is_absent || choices.create_config || !plan.report.actions.empty()) plan_topics(plan);
  plan_positions(plan);
}

}  // namespace mqstore::check
