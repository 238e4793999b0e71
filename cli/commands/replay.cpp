#include "libstore/replay/replay.hpp"

#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/selector_options.hpp"
#include "cli/framework/interrupt.hpp"
#include "cli/framework/store_arguments.hpp"
#include "cli/sending/ack_printer.hpp"
#include "cli/sending/sending_options.hpp"
#include "cli/sending/summary.hpp"
#include "cli/text/human.hpp"
#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "libstore/producer/options.hpp"

namespace mqstore::cli {
namespace {

using replay::Skip;
using Mode = SendingOptions::Mode;

constexpr std::size_t kMostPendingBytes = 32 * kMiB;

void add_mapping(replay::TopicMap& map, std::string_view text) {
  std::string_view new_name = text;
  const std::string_view old_name = take_until(new_name, '=');
  if (old_name.empty() || new_name.empty()) reject_value(text, "OLD=NEW");
  if (!map.emplace(old_name, new_name).second) {
    fail(ErrorKind::bad_input, "topic '{}' is mapped twice", old_name);
  }
}

void explain_skip(Console& console, const RecordView& record, Skip reason, bool pending) {
  const auto find = [&](std::string_view name) { return find_property(record.properties(), name); };
  const auto which = [&] {
    return fmt::format("log offset {} (msgId {})", record.log_offset().value,
                       find(property::kUniqueKey));
  };
  if (reason == Skip::half && pending) {
    console.note(fmt::format("not sent: the half message at {} for topic '{}', of group '{}'",
                             which(), find(property::kRealTopic), find("PGROUP")));
  } else if (reason == Skip::too_far_off) {
    console.warn(fmt::format("not sent: {} is due later than the target can delay it", which()));
  } else if (reason == Skip::unreadable) {
    console.warn(fmt::format("not sent: {} names no real topic, or is a broken batch", which()));
  }
}

void add_details(SendSummary& summary, const replay::Plan& plan, const replay::Outcome& outcome) {
  Json::Fields skipped, topics;
  std::vector<std::string> reasons;
  for (const auto& [reason, count] : outcome.skipped) {
    skipped.emplace_back(name_of(reason), count);
    reasons.push_back(fmt::format("{} {}", human_count(count), name_of(reason)));
  }
  for (const auto& [name, topic] : plan.topics) topics.emplace_back(name, topic.messages);
  const auto& created = outcome.created_topics;
  summary.fields.insert(summary.fields.end(),
                        {{"planned", plan.messages},
                         {"topics", Json::object(topics)},
                         {"alreadySent", plan.already_sent},
                         {"skipped", Json::object(skipped)},
                         {"createdTopics", Json::array({created.begin(), created.end()})}});
  std::vector<Fact>& facts = summary.facts;
  if (plan.already_sent > 0) facts.push_back({"Already sent", human_count(plan.already_sent)});
  if (!reasons.empty()) facts.push_back({"Skipped", fmt::to_string(fmt::join(reasons, ", "))});
  if (!created.empty()) facts.push_back({"Created", fmt::to_string(fmt::join(created, ", "))});
}

std::vector<Fact> preview(const replay::Plan& plan) {
  std::vector<Fact> facts{{"Would send", counted(plan.messages, "message")}};
  for (const auto& [name, topic] : plan.topics) {
    facts.push_back({"", fmt::format("{} to {}", human_count(topic.messages), name)});
  }
  return facts;
}

class Replay : public Command {
 public:
  Replay() {
    // Its queues cannot move to another broker, so patience is all that helps.
    sending_.mode = Mode::async;
    sending_.producer.timeout = std::chrono::seconds(30);
    sending_.producer.retries = 7;
  }

  void declare(Options& options) override {
    store_.declare(options);
    selectors_.declare(options);
    options.flag("-f,--follow", "Then wait for new messages", replay_.follow);
    options.add({"--map-topic", "OLD=NEW", "Send the messages of OLD to NEW", Option::Arity::many,
                 [this](const std::string& text) { add_mapping(replay_.topic_map, text); }});
    options.flag("--create-topics", "Create the topics that the target lacks",
                 replay_.create_topics);
    options.text("--cluster", "NAME", "Where to create them, if there are several clusters",
                 replay_.cluster);
    options.parsed("--speed", "X", "Keep the original pacing, X times as fast", replay_.speed,
                   parse_positive);
    options.flag("--keep-born-time", "Keep each born time, at the cost of smaller batches",
                 replay_.keep_born_time);
    options.text("--resume", "FILE", "Keep progress here, and go on from it", replay_.resume_file);
    options.flag("--dry-run", "Say what would be sent; contact nobody", dry_run_);
    sending_.declare(options);
  }

  Exit run(Console& console) override {
    const Selection selection = selectors_.selection();
    complete_options();
    replay_.on_skip = [&](const RecordView& record, Skip reason) {
      explain_skip(console, record, reason, selection.pending);
    };
    const Store store(store_.path, store_.options(console), Store::Access::read_log);
    CommitLog log(store);
    replay::Source source(log, selection);
    const replay::Plan plan = replay::make_plan(source, replay_);
    warn_of_consequences(console, source, plan);

    std::string failure;
    replay::Outcome outcome{.skipped = plan.skipped, .selected = plan.selected};
    if (!dry_run_) outcome = send(console, source, plan, failure);
    const Exit exit = failure.empty() ? report_selection(console, log, selection, outcome.selected)
                                      : Exit::failed;
    SendSummary summary(outcome.tally);
    if (dry_run_) summary.facts = preview(plan);
    add_details(summary, plan, outcome);
    summary.finish(console, store_.json, sending_.ack && !dry_run_, failure);
    const bool left_some =
        outcome.skipped.contains(Skip::unreadable) || outcome.skipped.contains(Skip::too_far_off);
    return left_some ? Exit::incomplete : exit;
  }

 private:
  void complete_options() {
    if (sending_.mode == Mode::oneway) {
      fail(ErrorKind::bad_input, "--mode oneway could neither keep the order nor notice a loss");
    }
    replay_.per_second = sending_.per_second;
    ProducerOptions& producer = replay_.producer = sending_.for_producer();
    producer.auto_batch.enabled = false;
    producer.max_pending_messages = sending_.mode == Mode::sync ? 1 : SIZE_MAX;
    producer.max_pending_bytes = kMostPendingBytes;
    // Better now than after a first pass over a large store.
    if (!dry_run_) producer = producer::completed(producer);
  }

  static void warn_of_consequences(Console& console, replay::Source& source,
                                   const replay::Plan& plan) {
    const std::string& group = source.selection().unconsumed_by;
    if (!group.empty() && plan.messages > 0) {
      console.note(fmt::format(
          "other groups on the target will see these messages too, not only '{}'", group));
    } else if (plan.retries > 0) {
      console.note(fmt::format("{} will go to their first topic, where other groups see them too",
                               counted(plan.retries, "retry", "retries")));
    }
    if (const std::int64_t waiting = source.count_waiting_retries(); waiting > 0) {
      console.warn(fmt::format(
          "the selection leaves out {} still waiting for a delay to end; send those with "
          "--pending -t '%RETRY%{}'",
          counted(waiting, "retry", "retries"), group));
    }
  }

  replay::Outcome send(Console& console, replay::Source& source, const replay::Plan& plan,
                       std::string& failure) {
    AckPrinter acks(console);
    if (sending_.ack) {
      replay_.on_acknowledged = [&](const replay::Acknowledgement& ack) {
        acks.add(ack.topic, ack.result, ack.source);
      };
    }
    replay_.stop_asked = [&] { return interrupted() || acks.has_failed(); };
    replay_.before_request = [&] { acks.wait_for_room(); };
    catch_interrupts();
    replay::Outcome outcome = replay::run(source, replay_, plan);

    failure = acks.close();
    if (!outcome.tally.first_error.empty()) failure = outcome.tally.first_error;
    // A signal is the normal end of --follow, once it has caught up.
    if (failure.empty() && outcome.stopped && outcome.tally.sent < plan.messages) {
      failure = "interrupted";
    }
    if (!failure.empty() && !replay_.resume_file.empty()) {
      failure += "\nrun the same command again to go on from here";
    }
    return outcome;
  }

  StoreArguments store_;
  SelectorOptions selectors_;
  SendingOptions sending_;
  replay::Options replay_;
  bool dry_run_ = false;
};

}  // namespace

CommandInfo replay_command() {
  return {"replay", "Send stored messages to a running cluster",
          "  mqstore replay ~/store -g billing --unconsumed -n ns1:9876 --resume billing.json\n"
          "  mqstore replay ~/store --pending --dry-run\n"
          "  mqstore replay ~/store -t orders --map-topic orders=orders-test --speed 10\n",
          CommandInfo::Kind::writes, make_command<Replay>};
}

}  // namespace mqstore::cli
