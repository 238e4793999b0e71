#include "libstore/log/log_probes.hpp"

#include <algorithm>

namespace mqstore {
namespace {

/// Left on both sides of a range of times, for a clock that was set back a little.
constexpr std::int64_t kMarginBytes = kMiB;
constexpr std::int64_t kResolutionBytes = 64 * kKiB;
constexpr int kOrderProbes = 64;

/// Narrows [low, high) to where `is_before` stops holding for store times.
template <typename Before>
LogRange bisect(const CommitLog& log, LogRange range, Before is_before) {
  while (range.until - range.from > kResolutionBytes) {
    const LogOffset middle = range.from + (range.until - range.from) / 2;
    const std::optional<Probe> found = probe(log, middle);
    (found && is_before(found->time) ? range.from : range.until) = middle;
  }
  return range;
}

}  // namespace

std::optional<Probe> probe(const CommitLog& log, LogOffset from) {
  Scanner scanner(log, from);
  if (!scanner.seek()) return std::nullopt;
  const LogOffset position = scanner.position();
  if (scanner.next() != Scanner::Step::record) return std::nullopt;
  return Probe{position, scanner.record().store_timestamp()};
}

std::optional<Probe> probe_last(const CommitLog& log) {
  const LogOffset end = log.end_of_content();
  for (std::int64_t back = 4 * kKiB;; back *= 8) {
    std::optional<Probe> last;
    Scanner scanner(log, end - back);
    for (bool more = scanner.seek(); more;) {
      const LogOffset position = scanner.position();
      const Scanner::Step step = scanner.next();
      if (step == Scanner::Step::record) last = {position, scanner.record().store_timestamp()};
      more = step != Scanner::Step::end;
    }
    if (last || end - back <= log.start()) return last;
  }
}

std::vector<Probe> probe_evenly(const CommitLog& log, int count) {
  const std::int64_t step = (log.end_of_content() - log.start()) / count;
  std::vector<Probe> probes;
  for (int i = 0; i < count; ++i) {
    const LogOffset from = log.start() + i * step;
    const auto found =
        !probes.empty() && probes.back().position >= from ? probes.back() : probe(log, from);
    if (!found) break;
    probes.push_back(*found);
  }
  return probes;
}

LogRange range_of_times(const CommitLog& log, std::optional<Timestamp> begin,
                        std::optional<Timestamp> end) {
  LogRange range{log.start()};
  if (!begin && !end) return range;
  const LogRange content{log.start(), log.end_of_content()};
  if (content.until - content.from <= kSmallLogBytes) return range;
  std::vector<Probe> probes = probe_evenly(log, kOrderProbes);
  if (const auto last = probe_last(log)) probes.push_back(*last);
  const auto earlier = [](const Probe& a, const Probe& b) { return a.time < b.time; };
  if (!std::is_sorted(probes.begin(), probes.end(), earlier)) return range;

  if (begin) {
    const LogOffset from =
        bisect(log, content, [&](Timestamp time) { return time < *begin; }).from - kMarginBytes;
    if (const auto first = from > log.start() ? probe(log, from) : std::nullopt) {
      range.from = first->position;
    }
  }
  if (end) {
    const LogOffset until =
        bisect(log, content, [&](Timestamp time) { return time <= *end; }).until + kMarginBytes;
    if (const auto after = probe(log, until)) range.until = after->position;
  }
  return range;
}

}  // namespace mqstore
