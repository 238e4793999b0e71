#include "cli/sending/ack_printer.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <utility>

#include "cli/framework/interrupt.hpp"
#include "formats/bytes.hpp"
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

void AckPrinter::add(std::string_view topic, const SendResult& result,
                     std::optional<LogOffset> source) {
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
    wake_waiters();
  }
}

}  // namespace mqstore::cli
