#include "libstore/log/log_probes.hpp"

#include "libstore/log/record_reader.hpp"

namespace mqstore {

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

LogOffset boundary_at_or_before(const CommitLog& log, LogOffset at) {
  const Segment* segment = log.segment_at_or_after(at);
  if (segment == nullptr || segment->start > at || RecordReader(log).at(at) != nullptr) return at;
  LogOffset boundary = segment->start;
  Scanner scanner(log, boundary, at);
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    const LogOffset end =
        step == Scanner::Step::record ? scanner.record().end() : scanner.damage().end;
    if (end > at) return step == Scanner::Step::record ? boundary : at;
    boundary = end;
  }
  return scanner.position() > at ? boundary : at;
}

}  // namespace mqstore
