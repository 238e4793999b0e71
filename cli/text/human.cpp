#include "cli/text/human.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <optional>

namespace mqstore::cli {
namespace {

struct TimeUnit {
  std::int64_t milliseconds;
  std::string_view symbol;
};
constexpr std::array<TimeUnit, 4> kTimeUnits = {
    {{86'400'000, "d"}, {3'600'000, "h"}, {60'000, "m"}, {1000, "s"}}};

// Times come from the store, so they can be anything; within these the arithmetic is safe.
constexpr Timestamp kYear10000 = 253'402'300'800'000;
Timestamp sane(Timestamp time) { return std::clamp<Timestamp>(time, 0, kYear10000); }

std::optional<std::tm> local_fields(Timestamp time) {
  const std::time_t seconds = time / 1000;
  std::tm local{};
  if (time != sane(time) || ::localtime_r(&seconds, &local) == nullptr) return std::nullopt;
  return local;
}

std::string zone_of(const std::tm& local) {
  std::array<char, 8> zone{};
  return {zone.data(), std::strftime(zone.data(), zone.size(), "%z", &local)};
}

std::string time_text(Timestamp time, bool with_milliseconds, bool always_with_zone) {
  const auto local = local_fields(time);
  if (!local) return fmt::format("{}{}", always_with_zone ? "epoch millisecond " : "", time);
  std::array<char, 32> clock{};
  std::string text(clock.data(), std::strftime(clock.data(), clock.size(), "%F %T", &*local));
  if (with_milliseconds) text += fmt::format(".{:03}", time % 1000);
  const std::string zone = zone_of(*local);
  return always_with_zone || zone != local_zone() ? text + " " + zone : text;
}

}  // namespace

std::string human_size(std::int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1023.5; value /= 1024) ++unit;
  return fmt::format("{:.{}f} {}", value, value < 99.95 ? 1 : 0, kUnits.at(unit));
}

std::string human_count(std::int64_t count) {
  std::string text = std::to_string(count);
  const std::size_t first_digit = count < 0 ? 1 : 0;
  for (std::size_t end = text.size(); end > first_digit + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(std::int64_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", human_count(count), plural);
  return fmt::format("{} {}{}", human_count(count), noun, count == 1 ? "" : "s");
}

std::string local_zone() {
  static const std::string kZone = zone_of(local_fields(current_time()).value_or(std::tm{}));
  return kZone;
}

std::string human_time(Timestamp time) { return time_text(time, false, false); }
std::string precise_time(Timestamp time) { return time_text(time, true, false); }
std::string zoned_time(Timestamp time) { return time_text(time, true, true); }

std::string human_duration(std::int64_t milliseconds) {
  for (std::size_t i = 0; i < kTimeUnits.size(); ++i) {
    const TimeUnit& unit = kTimeUnits[i];
    if (milliseconds < unit.milliseconds) continue;
    std::string text = fmt::format("{}{}", milliseconds / unit.milliseconds, unit.symbol);
    if (i + 1 == kTimeUnits.size()) return text;
    const TimeUnit& next = kTimeUnits[i + 1];
    const std::int64_t rest = milliseconds % unit.milliseconds / next.milliseconds;
    return rest == 0 ? text : fmt::format("{} {}{}", text, rest, next.symbol);
  }
  return fmt::format("{}ms", milliseconds);
}

std::string human_age(Timestamp time, Timestamp now) {
  const std::int64_t age = sane(now) - sane(time);
  return age < 0 ? "in " + human_duration(-age) : human_duration(age) + " ago";
}

std::string draw_bar(double share, std::size_t width) {
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (!(share > 0) || width == 0) return {};
  const long eighths =
      std::max(1L, std::lround(std::min(share, 1.0) * static_cast<double>(width) * 8));
  std::string text;
  for (long cell = 0; cell < eighths / 8; ++cell) text += "█";
  return text + kEighths.at(eighths % 8);
}

std::string sparkline(std::span<const std::int64_t> values) {
  constexpr std::array kHeights = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::int64_t largest = 1;
  for (const std::int64_t value : values) largest = std::max(largest, value);
  std::string text;
  for (const std::int64_t value : values) {
    const double share = std::max(0.0, static_cast<double>(value) / static_cast<double>(largest));
    text += kHeights.at(static_cast<std::size_t>(std::ceil(share * 8)));
  }
  return text;
}

}  // namespace mqstore::cli
