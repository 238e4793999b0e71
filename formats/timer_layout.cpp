#include "formats/timer_layout.hpp"

#include "formats/text.hpp"

namespace mqstore {
namespace {

template <typename... Int>
void load_fields(const char* at, Int&... fields) {
  ((fields = load_be<Int>(at), at += sizeof(Int)), ...);
}

template <typename... Int>
void append_fields(std::string& out, Int... fields) {
  (append_be(out, fields), ...);
}

}  // namespace

TimerUnit TimerUnit::decode(const char* at) {
  TimerUnit unit;
  load_fields(at, unit.bytes, unit.previous, unit.flags, unit.written, unit.delay_ms,
              unit.record.value, unit.record_bytes, unit.topic_hash, unit.reserved);
  return unit;
}

void TimerUnit::append_to(std::string& out) const {
  append_fields(out, bytes, previous, flags, written, delay_ms, record.value, record_bytes,
                topic_hash, reserved);
}

void TimerUnit::append_blank(std::string& out, std::int32_t bytes_left) {
  append_fields(out, bytes_left, std::int64_t{0}, kBlankMagic);
}

TimerSlot TimerSlot::decode(const char* at) {
  TimerSlot slot;
  load_fields(at, slot.tick, slot.first, slot.last, slot.count);
  return slot;
}

std::string TimerSlot::encode() const {
  std::string out;
  append_fields(out, tick, first, last, count, std::int32_t{0});
  return out;
}

std::optional<std::int64_t> timer_snapshot_position(std::string_view name) {
  constexpr std::string_view kPrefix = "timerwheel.";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const auto position = parse_decimal(name.substr(kPrefix.size()));
  return position >= 0 ? position : std::nullopt;
}

TimerCheckpoint TimerCheckpoint::decode(const char* at) {
  TimerCheckpoint saved;
  load_fields(at, saved.read_time, saved.flushed, saved.queue_offset.value,
              saved.master_queue_offset.value, saved.state_version, saved.changed, saved.counter);
  return saved;
}

std::string TimerCheckpoint::encode() const {
  std::string out;
  append_fields(out, read_time, flushed, queue_offset.value, master_queue_offset.value,
                state_version, changed, counter);
  out.resize(kFileBytes);
  return out;
}

}  // namespace mqstore
