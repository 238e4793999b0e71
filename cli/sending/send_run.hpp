#pragma once

#include <atomic>
#include <string>

#include "cli/input/block_parser.hpp"
#include "cli/sending/ack_printer.hpp"
#include "cli/sending/sending_options.hpp"
#include "libstore/producer/pacer.hpp"
#include "libstore/producer/session.hpp"
#include "libstore/producer/tally.hpp"

namespace mqstore::cli {

/// Carries the input to a cluster, up to the first message that cannot be sent.
class SendRun {
 public:
  SendRun(const InputArguments& input, const SendingOptions& sending, ProducerOptions options,
          bool by_key, Console& console);

  /// Returns once every reply is in, with the reason why it stopped early, if it did.
  [[nodiscard]] std::string run();

  [[nodiscard]] const producer::Tally& tally() const { return tally_; }
  [[nodiscard]] std::int64_t skipped() const { return bad_lines_.skipped(); }

 private:
  void send_input();
  void send(const MessageDraft& draft, std::string place);
  void settle(const std::string& topic, const std::string& place, SendResult result);
  [[nodiscard]] bool may_go_on();

  const InputArguments& input_;
  const SendingOptions& sending_;
  bool by_key_;
  Console& console_;
  BadLineReport bad_lines_;
  producer::Pacer pacer_;
  AckPrinter acks_;
  producer::Tally tally_;  ///< The network thread's, until the session is closed.
  std::atomic<bool> failed_ = false;
  producer::Session session_;
};

}  // namespace mqstore::cli
