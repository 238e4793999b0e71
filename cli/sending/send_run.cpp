#include "cli/sending/send_run.hpp"

#include "cli/framework/interrupt.hpp"
#include "formats/failure.hpp"
#include "formats/properties.hpp"

namespace mqstore::cli {
namespace {

Message message_of(const MessageDraft& draft) {
  return {.topic = std::string(draft.topic),
          .body = std::string(draft.body),
          .queue_id = draft.queue_id,
          .properties = decode_properties(draft.properties),
          .flag = draft.flag,
          .sys_flag = draft.sys_flag,
          .born_timestamp = draft.born_timestamp,
          .reconsume_times = draft.reconsume_times};
}

Destination by_first_key(const MessageDraft& draft) {
  std::string_view keys = trim(find_property(draft.properties, property::kKeys));
  if (keys.empty() || draft.queue_id) return {};
  return {.key = std::string(take_until(keys, ' '))};
}

[[noreturn]] void stop_early() {
  fail(ErrorKind::send_failed, "interrupted before the end of the input");
}

}  // namespace

SendRun::SendRun(const InputArguments& input, const SendingOptions& sending,
                 ProducerOptions options, bool by_key, Console& console)
    : input_(input),
      sending_(sending),
      by_key_(by_key),
      console_(console),
      bad_lines_(input, console),
      pacer_(sending.per_second),
      acks_(console),
      session_(std::move(options)) {}

std::string SendRun::run() {
  std::string input_failure;
  try {
    send_input();
  } catch (const Error& error) {
    input_failure = error.what();
  }
  session_.close();
  const std::string output_failure = acks_.close();
  if (failed_) return tally_.first_error;
  return output_failure.empty() ? input_failure : output_failure;
}

void SendRun::send_input() {
  BlockReader reader(input_);
  BlockParser parser(input_);
  std::int64_t bytes_done = 0, lines_before = 0;
  for (InputBlock block; reader.next(block);) {
    if (block.starts_source) lines_before = 0;
    ParsedBlock parsed = parser.parse(block, [&](const MessageDraft& draft, std::int64_t line) {
      send(draft, input_.format == InputFormat::raw
                      ? block.source
                      : fmt::format("{}, line {}", block.source, lines_before + line));
    });
    lines_before += parsed.lines;
    bad_lines_.add(block, std::move(parsed));
    bytes_done += std::ssize(block.bytes.view());
    console_.progress(bytes_done, reader.total_bytes());
  }
  // An interrupt is how an endless pipe ends, but it leaves a file half done.
  if (reader.was_cut_off() && bytes_done < reader.total_bytes()) stop_early();
}

void SendRun::send(const MessageDraft& draft, std::string place) {
  if (const auto turn = pacer_.next_turn()) {
    producer::Pacer::sleep_until(*turn, [this] { return may_go_on(); });
  }
  acks_.wait_for_room();
  if (!may_go_on()) stop_early();

  Message message = message_of(draft);
  producer::Parcel parcel =
      producer::pack(message, by_key_ ? by_first_key(draft) : Destination{}, session_.options());
  parcel.oneway = sending_.mode == SendingOptions::Mode::oneway;
  auto done = [this, topic = parcel.topic, place = std::move(place),
               id = message.properties.find(property::kUniqueKey)->second](SendResult result) {
    result.msg_id = id;
    settle(topic, place, std::move(result));
  };
  session_.submit(std::move(parcel), std::move(done));
}

void SendRun::settle(const std::string& topic, const std::string& place, SendResult result) {
  if (result.status != SendStatus::failed) {
    if (sending_.ack) acks_.add(topic, result);
  } else if (!failed_.exchange(true)) {
    result.error = fmt::format("{}: {}", place, result.error);
    session_.halt();
    wake_waiters();
  } else if (result.tries == 0) {
    return;  // Dropped by the halt, like the input that was never read.
  }
  tally_.add(result, 1);
}

bool SendRun::may_go_on() { return !failed_ && !interrupted() && !acks_.has_failed(); }

}  // namespace mqstore::cli
