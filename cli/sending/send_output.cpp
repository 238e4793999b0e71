#include "cli/sending/send_output.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <utility>

#include "cli/framework/interrupt.hpp"
#include "cli/text/human.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/json_text.hpp"

namespace mqstore::cli {
namespace {

constexpr std::size_t kMostUnprintedBytes = kMiB;

std::string json_string(std::string_view text) {
  std::string out(json_text::string_room(text.size()), '\0');
  out.resize(json_text::put_string(out.data(), text) - out.data());
  return out;
}

/// The last eight bytes of an offset id, or JSON's null.
std::string log_offset_in(std::string_view id) {
  constexpr std::size_t kDigits = 16;
  if (id.size() < kDigits) return "null";
  std::int64_t offset = 0;
  const char* end = id.data() + id.size();
  const auto parsed = std::from_chars(end - kDigits, end, offset, 16);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::to_string(offset) : "null";
}

/// As the Java client spells it.
std::string_view name_of(SendStatus status) {
  constexpr std::array kNames{"SEND_OK", "FLUSH_DISK_TIMEOUT", "SLAVE_NOT_AVAILABLE",
                              "FLUSH_SLAVE_TIMEOUT"};
  return kNames.at(static_cast<std::size_t>(status));
}

}  // namespace

AckPrinter::AckPrinter(Console& console)
    : console_(console), printer_([this] { keep_printing(); }) {}

AckPrinter::~AckPrinter() { close(); }

void AckPrinter::attach(SendOptions& options, bool print_acks) {
  options.stop_asked = [this] { return interrupted() || has_failed(); };
  if (!print_acks) return;
  options.before_request = [this] { wait_for_room(); };
  options.on_acknowledged = [this](const Acknowledgement& ack) { add(ack); };
}

void AckPrinter::add(const Acknowledgement& ack) {
  const auto& [topic, result, source] = ack;
  const std::string line = fmt::format(
      R"({{"topic":{},"brokerName":{},"queueId":{},"queueOffset":{},"commitLogOffset":{},)"
      R"("msgId":{},"offsetMsgId":{},"status":"{}"{}}})"
      "\n",
      json_string(topic), json_string(result.queue.broker), result.queue.queue_id,
      result.queue_offset.value, log_offset_in(result.offset_msg_id), json_string(result.msg_id),
      json_string(result.offset_msg_id), name_of(result.status),
      source ? fmt::format(R"(,"sourceCommitLogOffset":{})", source->value) : "");
  const std::lock_guard lock(mutex_);
  if (error_.empty()) lines_ += line;
  changed_.notify_all();
}

void AckPrinter::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return lines_.size() < kMostUnprintedBytes || !error_.empty(); });
}

bool AckPrinter::has_failed() {
  const std::lock_guard lock(mutex_);
  return !error_.empty();
}

std::string AckPrinter::close() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  if (printer_.joinable()) printer_.join();
  return error_;
}

void AckPrinter::keep_printing() {
  try {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return closing_ || !lines_.empty(); });
      if (lines_.empty()) return;
      const std::string lines = std::exchange(lines_, {});
      lock.unlock();
      changed_.notify_all();
      console_.print(lines);
      console_.flush();
    }
  } catch (const Error& error) {
    const std::lock_guard lock(mutex_);
    error_ = error.what();
    changed_.notify_all();
  }
}

std::vector<Fact> facts_of(const SendTotals& totals) {
  return {{"Sent", human_count(totals.sent)},
          {"Retried", human_count(totals.retried)},
          {"Unknown", human_count(totals.unknown)},
          {"Failed", human_count(totals.failed)}};
}

void finish_sending(Console& console, const SendTotals& totals, std::string_view report) {
  if (totals.unknown > 0) {
    console.warn(
        fmt::format("{} had a send attempt with no answer, which may have stored a duplicate",
                    counted(totals.unknown, "message")));
  }
  if (totals.not_durable > 0) {
    console.warn(fmt::format("a master stored {} but could not flush or replicate in time",
                             counted(totals.not_durable, "message")));
  }
  std::string problem = totals.error;
  try {
    console.print(report);
    console.flush();
  } catch (const Error& error) {
    if (problem.empty()) problem = error.what();
  }
  if (problem.empty()) return;
  fail(ErrorKind::send_failed, "{}\nstopped with {} sent", problem,
       counted(totals.sent, "message"));
}

}  // namespace mqstore::cli
