#include <fmt/format.h>

#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/commands/json_reports.hpp"
#include "cli/commands/selector_options.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/sending/producer_library.hpp"
#include "cli/sending/send_output.hpp"
#include "cli/sending/sending_options.hpp"
#include "cli/text/human.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

using Mode = SendingOptions::Mode;

constexpr std::size_t kMostPendingBytes = 32 * kMiB;

void add_mapping(decltype(ReplayOptions::topic_map)& map, std::string_view text) {
  std::string_view new_name = text;
  const std::string_view old_name = take_until(new_name, '=');
  if (old_name.empty() || new_name.empty()) reject_value(text, "OLD=NEW");
  if (!map.emplace(old_name, new_name).second) {
    fail(ErrorKind::bad_input, "topic '{}' is mapped twice", old_name);
  }
}

void explain_skip(Console& console, const SkippedMessage& skipped, bool pending) {
  const auto which = [&] {
    return fmt::format("log offset {} (msgId {})", skipped.log_offset.value, skipped.msg_id);
  };
  if (skipped.reason == SkipReason::half && pending) {
    console.note(fmt::format("not sent: the half message at {} for topic '{}', of group '{}'",
                             which(), skipped.real_topic, skipped.producer_group));
  } else if (skipped.reason == SkipReason::too_far_off) {
    console.warn(fmt::format("not sent: {} is due later than the target can delay it", which()));
  } else if (skipped.reason == SkipReason::unreadable) {
    console.warn(fmt::format("not sent: {} names no real topic, or is a broken batch", which()));
  }
}

void warn_of_consequences(Console& console, const ReplayPlan& plan, const Selection& selection) {
  std::vector<std::string> groups = selection.other_groups;
  if (!selection.unconsumed_by.empty()) groups.insert(groups.begin(), selection.unconsumed_by);
  if (!groups.empty() && plan.messages > 0) {
    console.note(
        fmt::format("other groups on the target will see these messages too, not only '{}'",
                    fmt::join(groups, "' and '")));
  } else if (plan.retries > 0) {
    console.note(fmt::format("{} will go to their first topic, where other groups see them too",
                             counted(plan.retries, "retry", "retries")));
  }
  if (plan.waiting_retries > 0) {
    console.warn(
        fmt::format("the selection leaves out {} still waiting for a delay to end; send those with "
                    "--pending -t '%RETRY%{}'",
                    counted(plan.waiting_retries, "retry", "retries"),
                    fmt::join(groups, "', then with --pending -t '%RETRY%")));
  }
}

std::string name_queue(const CarriedOffset& set) {
  return fmt::format("{}/{}", printable(set.queue.broker), set.queue.queue_id);
}

/// Returns false if a group is not where it had got to.
bool explain_offsets(Console& console, const std::vector<CarriedOffset>& offsets) {
  bool all_carried = true;
  for (const CarriedOffset& set : offsets) {
    if (set.held_back) {
      all_carried = false;
      console.warn(fmt::format(
          "another producer wrote to {} of topic '{}' meanwhile. Group '{}' is set to offset {} so "
          "that it does not miss those messages, and it will get some messages again",
          name_queue(set), set.topic, set.group, set.offset.value));
    } else if (set.unknown_passed > 0) {
      console.warn(fmt::format(
          "in {} of topic '{}', group '{}' was also set past {} assumed to be duplicates from a "
          "send attempt with no answer. Any messages that another producer wrote there meanwhile "
          "would be among them",
          name_queue(set), set.topic, set.group, counted(set.unknown_passed, "message")));
    }
  }
  return all_carried;
}

void add_group_facts(const ReplayResult& result, std::vector<Fact>& facts) {
  const char* label = "Backlogs";
  for (const auto& [group, messages] : result.plan.backlogs) {
    facts.push_back(
        {std::exchange(label, ""), fmt::format("{} for {}", human_count(messages), group)});
  }
  if (!result.created_groups.empty()) {
    facts.push_back({"New groups", fmt::to_string(fmt::join(result.created_groups, ", "))});
  }
  std::map<std::string, std::vector<std::string>> queues;
  for (const CarriedOffset& set : result.offsets) {
    queues[fmt::format("{} in {}", set.group, set.topic)].push_back(
        fmt::format("{}={}", name_queue(set), set.offset.value));
  }
  label = "Offsets";
  for (const auto& [where, offsets] : queues) {
    facts.push_back(
        {std::exchange(label, ""), fmt::format("{}: {}", where, fmt::join(offsets, " "))});
  }
}

std::vector<Fact> replay_facts(const ReplayResult& result, bool dry_run) {
  const ReplayPlan& plan = result.plan;
  std::vector<Fact> facts = facts_of(result.totals);
  if (dry_run) {
    facts = {{"Would send", counted(plan.messages, "message")}};
    for (const auto& [topic, messages] : plan.topics) {
      facts.push_back({"", fmt::format("{} to {}", human_count(messages), topic)});
    }
  }
  std::vector<std::string> reasons;
  reasons.reserve(result.skipped.size());
  for (const auto& [reason, count] : result.skipped) {
    reasons.push_back(fmt::format("{} {}", human_count(count), name_of(reason)));
  }
  const auto& created = result.created_topics;
  if (plan.already_sent > 0) facts.push_back({"Already sent", human_count(plan.already_sent)});
  if (!reasons.empty()) facts.push_back({"Skipped", fmt::to_string(fmt::join(reasons, ", "))});
  if (!created.empty()) facts.push_back({"Created", fmt::to_string(fmt::join(created, ", "))});
  add_group_facts(result, facts);
  return facts;
}

class Replay : public Command {
 public:
  Replay() {
    // A replayed queue cannot move to another broker, so wait longer for its own.
    sending_.mode = Mode::async;
    sending_.producer.timeout = std::chrono::seconds(30);
    sending_.producer.retries = 7;
  }

  void declare(Options& options) override {
    store_.declare(options);
    selectors_.declare(options);
    options.note_every_time();
    options.flag("-f,--follow", "Then wait for new messages", replay_.follow);
    options.add({"--map-topic", "OLD=NEW", "Send the messages of OLD to NEW", Option::Arity::many,
                 [this](const std::string& text) { add_mapping(replay_.topic_map, text); }});
    options.flag("--create-topics", "Create the topics that the target lacks",
                 replay_.create_topics);
    options.flag("--carry-offsets",
                 "Create the groups on the target, with consumer offsets that match their progress",
                 replay_.carry_offsets);
    options.text_or_empty("--cluster", "NAME",
                          "Where to create them, if there are several clusters", replay_.cluster);
    options.parsed("--speed", "X",
                   "Keep the original intervals between messages, but X times as fast",
                   replay_.speed, parse_positive);
    options.flag("--keep-born-time", "Keep each born time, at the cost of smaller batches",
                 replay_.keep_born_time);
    options.text_or_empty("--resume", "FILE", "Save progress in this file, and resume from it",
                          replay_.resume_file);
    options.flag("--dry-run", "Show what would be sent; connect to no server", replay_.dry_run);
    sending_.declare(options);
  }

  Exit run(Console& console) override {
    const Selection selection = selectors_.selection();
    complete_options();
    AckPrinter acks(console);
    acks.attach(replay_.sending, sending_.ack);
    replay_.on_skip = [&](const auto& skipped) {
      explain_skip(console, skipped, selection.pending);
    };
    replay_.on_plan = [&](const ReplayPlan& plan) {
      warn_of_consequences(console, plan, selection);
      if (!replay_.dry_run) catch_interrupts();
    };
    ReplayResult result = producer_library().replay_messages(store_.path, selection, replay_,
                                                             store_.options(console));
    complete_error(result, acks.close());

    const Exit exit =
        result.totals.error.empty() ? report_selection(console, result.selected) : Exit::failed;
    const bool all_carried = explain_offsets(console, result.offsets);
    // With --ack, standard output holds JSON lines only.
    const std::string text =
        sending_.ack && !replay_.dry_run
            ? ""
            : fact_lines(console.terminal(), replay_facts(result, replay_.dry_run));
    finish_sending(console, result.totals, store_.json ? json_line(result) : text);
    const bool left_some = result.skipped.contains(SkipReason::unreadable) ||
                           result.skipped.contains(SkipReason::too_far_off);
    return left_some || !all_carried ? Exit::incomplete : exit;
  }

 private:
  void complete_options() {
    if (sending_.mode == Mode::oneway) {
      fail(ErrorKind::bad_input, "--mode oneway could neither keep the order nor notice a loss");
    }
    replay_.sending = {sending_.for_producer(), sending_.per_second};
    replay_.sending.producer.max_pending_messages = sending_.mode == Mode::sync ? 1 : SIZE_MAX;
    replay_.sending.producer.max_pending_bytes = kMostPendingBytes;
  }

  void complete_error(ReplayResult& result, const std::string& output_error) const {
    std::string& error = result.totals.error;
    if (error.empty()) error = output_error;
    // A signal is the normal end of --follow, once it has caught up.
    if (error.empty() && result.stopped && result.totals.sent < result.plan.messages) {
      error = "interrupted";
    }
    if (!error.empty() && !replay_.resume_file.empty()) {
      error +=
          "\n"
          "run the same command again to continue from here";
    }
  }

  StoreArguments store_;
  SelectorOptions selectors_;
  SendingOptions sending_;
  ReplayOptions replay_;
};

}  // namespace

CommandInfo replay_command() {
  return {"replay", "Send stored messages to a running cluster",
          "  mqstore replay ~/store -g billing --unconsumed -n ns1:9876 --resume billing.json\n"
          "  mqstore replay ~/store -g billing -g audit --unconsumed --carry-offsets -n ns1:9876\n"
          "  mqstore replay ~/store --pending --dry-run\n"
          "  mqstore replay ~/store -t orders --map-topic orders=orders-test --speed 10\n",
          CommandInfo::Kind::writes, make_command<Replay>};
}

}  // namespace mqstore::cli
