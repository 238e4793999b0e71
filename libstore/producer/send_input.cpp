#include "formats/failure.hpp"
#include "formats/properties.hpp"
#include "libstore/input/input_reader.hpp"
#include "libstore/producer/bulk_sender.hpp"

namespace mqstore {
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

void submit_draft(producer::BulkSender& sender, const MessageDraft& draft, std::string origin,
                  const SendInputOptions& options) {
  Message message = message_of(draft);
  producer::SendRequest request =
      producer::make_request(message, options.queue_by_key ? by_first_key(draft) : Destination{},
                             sender.session().options());
  request.oneway = options.oneway;
  auto on_stored = [&notify = options.sending.on_acknowledged, topic = request.topic,
                    id = message.properties.find(property::kUniqueKey)->second](SendResult result) {
    result.msg_id = id;
    if (notify) notify({topic, result});
  };
  sender.submit(std::move(request), std::move(origin), std::move(on_stored));
}

}  // namespace

SendTotals send_input(const Input& input, const SendInputOptions& options) {
  // A request to stop ends only the reading: messages that were read are still sent.
  SendOptions sending = options.sending;
  const auto stop_asked = std::exchange(sending.stop_asked, nullptr);
  producer::BulkSender sender(std::move(sending));
  const auto must_stop = [&] { return sender.stopped() || (stop_asked && stop_asked()); };
  const auto stop = [] { fail(ErrorKind::send_failed, "interrupted before the end of the input"); };

  producer::RateLimiter limiter(options.sending.per_second);
  InputReader reader(input, must_stop);
  InputParser parser(input);
  std::string input_error;
  bool checks_keys = options.queue_by_key && options.on_warning;
  try {
    for (InputBlock block; reader.read_block(block); reader.finish_block(block)) {
      parser.parse(block, [&](const MessageDraft& draft, std::int64_t line) {
        if (const auto turn = limiter.next_turn()) {
          producer::RateLimiter::sleep_until(*turn, must_stop);
        }
        if (must_stop()) stop();
        if (checks_keys && !by_first_key(draft).key) {
          checks_keys = false;
          options.on_warning(
              "--by-key has no effect on a message without a key, or with a queue id");
        }
        submit_draft(sender, draft, reader.locate(block, line), options);
      });
    }
    if (reader.stopped_early()) stop();
  } catch (const Error& error) {
    input_error = error.what();
  }
  SendTotals totals = sender.close();
  if (totals.error.empty()) totals.error = input_error;
  return totals;
}

}  // namespace mqstore
