#include "cli/framework/values.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <sstream>

#include "cli/text/human.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr double kLargestQuantity = 4e18;

/// A number, perhaps with a fraction, and then one of `units`.
template <std::size_t Count>
std::optional<std::int64_t> parse_quantity(std::string_view text,
                                           const std::array<Unit, Count>& units) {
  text = trim(text);
  const char* end = text.data() + text.size();
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  for (const Unit& unit : units) {
    const double value = number * unit.factor;
    if (trim({stop, end}) == unit.name && value >= 0 && value < kLargestQuantity) {
      return static_cast<std::int64_t>(value);
    }
  }
  return std::nullopt;
}

/// "14:05", "14:05:09" or "14:05:09.123". Not left to the date library, which computes with values
/// that it has failed to read.
std::optional<std::chrono::milliseconds> parse_clock(std::string_view text) {
  if (text.find_first_not_of("0123456789:.") != std::string_view::npos || text.ends_with(':')) {
    return std::nullopt;
  }
  const auto hours = parse_decimal(take_until(text, ':'));
  const auto minutes = parse_decimal(take_until(text, ':'));
  const auto seconds = parse_decimal(text.empty() ? "0" : take_until(text, '.'));
  const auto fraction = parse_decimal((std::string(text) + "000").substr(0, 3));
  if (!hours || !minutes || !seconds || !fraction || *hours > 23 || *minutes > 59 ||
      *seconds > 59 || text.find_first_of(":.") != std::string_view::npos) {
    return std::nullopt;
  }
  return std::chrono::milliseconds(((*hours * 60 + *minutes) * 60 + *seconds) * 1000 + *fraction);
}

/// How far "+08", "+0800" or "+08:00" is ahead of UTC.
std::optional<std::chrono::milliseconds> parse_zone(std::string_view text) {
  std::string clock(text.substr(1));
  if (clock.size() <= 2) clock += ":00";
  if (clock.find(':') == std::string::npos) clock.insert(clock.size() - 2, ":");
  const auto size = parse_clock(clock);
  return size && text.front() == '-' ? -*size : size;
}

Timestamp from_local(date::local_time<std::chrono::milliseconds> time) {
  const auto seconds = date::floor<std::chrono::seconds>(time);
  const std::time_t as_if_utc = seconds.time_since_epoch().count();
  std::tm fields{};
  ::gmtime_r(&as_if_utc, &fields);
  fields.tm_isdst = -1;
  return std::mktime(&fields) * 1000 + (time - seconds).count();
}

NamedTime whole_day(date::local_days day) {
  return {from_local(day), from_local(day + date::days(1)) - 1};
}

date::local_days local_today() {
  const std::time_t now = current_time() / 1000;
  std::tm fields{};
  ::localtime_r(&now, &fields);
  return date::floor<date::days>(date::local_seconds(std::chrono::seconds(now + fields.tm_gmtoff)));
}

bool starts_with_year(std::string_view text) {
  constexpr int kFirstYear = 1900, kLastYear = 2200;
  const int year = parse_decimal<int>(text.substr(0, 4)).value_or(0);
  return year >= kFirstYear && year <= kLastYear;
}

std::optional<NamedTime> parse_date(std::string text) {
  if (!starts_with_year(text)) return std::nullopt;

  // Every spelling is brought to "2025-03-01 14:05:09.123 +08:00", or a prefix of it.
  if (text.find('#') != std::string::npos && std::count(text.begin(), text.end(), ':') == 3) {
    text[text.rfind(':')] = '.';
  }
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == 'T' || c == 't' || c == '#'; }, ' ');
  std::replace(text.begin(), text.end(), ',', '.');
  std::replace(text.begin(), text.end(), '/', '-');
  for (const std::string_view utc : {"Z", "z", "U C"}) {  // The T of UTC has just become a space.
    if (text.ends_with(utc)) text.replace(text.size() - utc.size(), utc.size(), "+00:00");
  }
  std::string_view rest = text;
  std::istringstream day_text{std::string(take_until(rest, ' '))};
  date::local_days day;
  date::from_stream(day_text, "%F", day);
  if (day_text.fail() || day_text.peek() != EOF) return std::nullopt;
  if (rest.empty()) return whole_day(day);

  const std::size_t zone_at = rest.find_first_of("+-");
  const std::string_view clock_text = trim(rest.substr(0, zone_at));
  const auto clock = parse_clock(clock_text);
  if (!clock) return std::nullopt;
  const auto starting_at = [clock_text](Timestamp first) -> NamedTime {
    if (clock_text.find('.') != std::string_view::npos) return {first, first};
    const bool has_seconds = clock_text.find(':') != clock_text.rfind(':');
    return {first, first + (has_seconds ? 999 : 59'999)};
  };
  if (zone_at == std::string_view::npos) return starting_at(from_local(day + *clock));
  const auto zone = parse_zone(rest.substr(zone_at));
  if (!zone) return std::nullopt;
  return starting_at((day + *clock - *zone).time_since_epoch().count());
}

/// Epoch milliseconds of this century have 13 digits, so other lengths are free for other forms.
NamedTime parse_bare_time(std::string_view digits, std::int64_t number) {
  constexpr std::size_t kEpochSecondsDigits = 10;
  constexpr std::array<std::size_t, 4> kDateDigits{8, 12, 14, 17};
  if (digits.size() == kEpochSecondsDigits) return {number * 1000, number * 1000 + 999, true};
  if (!starts_with_year(digits) || std::ranges::count(kDateDigits, digits.size()) == 0) {
    return {number, number};
  }
  std::string spelt;
  std::string_view rest = digits;
  for (const char place : std::string_view("0000-00-00 00:00:00.000")) {
    if (rest.empty()) break;
    spelt += place == '0' ? rest.front() : place;
    if (place == '0') rest.remove_prefix(1);
  }
  const auto time = parse_date(spelt);
  if (!time)
    reject_value(digits, fmt::format("a time; it is read as {}, which is not a valid date", spelt));
  return {time->first, time->last, true};
}

}  // namespace

void reject_value(std::string_view text, std::string_view expected) {
  fail(ErrorKind::bad_input, "'{}' is not {}", printable(text.substr(0, 80)), expected);
}

std::string parse_text(std::string_view text) {
  if (text.empty()) fail(ErrorKind::bad_input, "the value is empty");
  return std::string(text);
}

std::string parse_name(std::string_view text) { return parse_text(trim(text)); }

std::string in_lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::int64_t parse_number(std::string_view text, std::int64_t min, std::int64_t max) {
  const auto number = parse_decimal(trim(text));
  if (number && *number >= min && *number <= max) return *number;
  reject_value(text, max == INT64_MAX ? fmt::format("a whole number of {} or more", min)
                                      : fmt::format("a whole number from {} to {}", min, max));
}

std::int64_t parse_size(std::string_view text) {
  constexpr std::array<Unit, 5> kUnits{
      {{"", 1}, {"K", kKiB}, {"M", kMiB}, {"G", kGiB}, {"T", 1024.0 * kGiB}}};
  std::string spelt(trim(text));
  for (char& c : spelt) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (spelt.ends_with('B')) spelt.pop_back();
  if (spelt.ends_with('I') && spelt.find_first_of("KMGT") != std::string::npos) spelt.pop_back();
  if (const auto bytes = parse_quantity(spelt, kUnits)) return *bytes;
  reject_value(text, "a size such as 4096, 64KiB, 16MiB or 1GiB");
}

std::int64_t parse_seconds(std::string_view text) {
  constexpr std::int64_t kYearMs = 365 * 86'400'000LL;  // As good as for ever, and safe to add.
  constexpr std::array<Unit, 2> kUnits{{{"", 1e3}, {"s", 1e3}}};
  if (const auto milliseconds = parse_quantity(text, kUnits))
    return std::min(*milliseconds, kYearMs);
  reject_value(text, "a number of seconds");
}

NamedTime parse_time(std::string_view text) {
  constexpr std::array<Unit, 6> kAges{
      {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}, {"w", 7 * 86400e3}}};
  text = trim(text);
  const Timestamp now = current_time();
  if (text == "now") return {now, now};
  if (text == "today") return whole_day(local_today());
  if (text == "yesterday") return whole_day(local_today() - date::days(1));
  if (const auto number = parse_decimal(text); number && *number >= 0) {
    return parse_bare_time(text, *number);
  }
  if (const auto age = parse_quantity(text, kAges)) return {now - *age, now - *age};
  if (const auto time = parse_date(std::string(text))) return *time;
  reject_value(text,
               "a time; give epoch milliseconds or seconds, 2025-03-01T14:05:09 (the zone is "
               "optional), 20250301140509, now, today, yesterday, or an age such as 15m, 2h or 3d");
}

}  // namespace mqstore::cli
