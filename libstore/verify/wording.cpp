#include "libstore/verify/wording.hpp"

#include <fmt/core.h>

#include "formats/utf8.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kNamesShown = 4;

}  // namespace

std::string quantity(std::int64_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void NameList::add(std::string_view name) {
  if (count_++ < kNamesShown) first_few_ += (count_ > 1 ? ", " : "") + printable(name);
}

std::string NameList::text() const {
  return count_ <= kNamesShown ? first_few_
                               : fmt::format("{} and {} more", first_few_, count_ - kNamesShown);
}

std::string phrase(const QueueFields& fields) {
  if (sys_flag::is_queued(fields.sys_flag)) {
    return fmt::format("{} offset {}", describe(fields.queue), fields.offset.value);
  }
  return sys_flag::is_rollback(fields.sys_flag) ? "a rollback" : "a prepared transaction";
}

std::string phrase(const PositionAhead& position) {
  if (position.file == kTimerFile) return "the timer";
  if (position.file == kDelayFile)
    return fmt::format("delay level {}", position.queue.queue_id + 1);
  return fmt::format("group {} on {}", printable(position.group), describe(position.queue));
}

}  // namespace mqstore
