#include "libstore/log/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "formats/dledger.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

constexpr std::int64_t kSearchBlockBytes = 4 * kKiB;
constexpr std::size_t kPrefetchAheadBytes = 2 * kKiB;

}  // namespace

std::string describe(const Damage& damage, const CommitLog& log) {
  const Segment* segment = log.segment_at_or_after(damage.begin);
  const bool in_file = segment != nullptr && segment->start <= damage.begin;
  return fmt::format("{} at log offset {}{}: {} ({} bytes)",
                     damage.is_torn_tail ? "torn tail" : "damage", damage.begin.value,
                     in_file ? " in " + segment->path.native() : "", describe(damage.cause),
                     damage.end - damage.begin);
}

Scanner::Scanner(const CommitLog& log, LogOffset from, LogOffset until)
    : log_(log), position_(std::max(from, log.start())), until_(until) {
  // Queues and index name a DLedger record itself, not the entry that holds it.
  const LogOffset entry = position_ - dledger::kHeaderBytes;
  if (enter_segment(position_) && segment_->is_dledger && entry >= segment_->start &&
      read_at(entry) == Found::record) {
    position_ = entry;
  }
}

/// Makes the segment that covers `position` the current one, if there is such a file.
bool Scanner::enter_segment(LogOffset position) {
  if (mapping_ && position < segment_->end && position >= segment_->start) return true;
  if (mapping_) mapping_->check_size();
  segment_ = log_.segment_at_or_after(position);
  mapping_ = segment_ != nullptr && segment_->start <= position ? log_.map(*segment_) : nullptr;
  if (mapping_) bytes_ = mapping_->bytes().substr(0, segment_->end - segment_->start);
  return mapping_ != nullptr;
}

Scanner::Found Scanner::read_at(LogOffset position) {
  defect_ = Defect::missing_segment;
  if (!enter_segment(position)) return Found::defect;
  const std::size_t within = position - segment_->start;
  if (within + kBlankBytes > bytes_.size()) return Found::defect;
  const std::string_view rest = bytes_.substr(within);
  if (segment_->is_dledger) return read_dledger_entry(rest, position);

  defect_ = record_.parse(rest);
  if (defect_ == Defect::none) defect_ = record_.check(rest, position);
  if (defect_ == Defect::none) {
    after_found_ = position + record_.size();
    return Found::record;
  }
  after_found_ = segment_->end;
  const bool blank = load_be<std::uint32_t>(rest.data() + kMagicAt) == kBlankMagic &&
                     load_be<std::int32_t>(rest.data()) == segment_->end - position;
  return blank ? Found::blank : Found::defect;
}

Scanner::Found Scanner::read_dledger_entry(std::string_view rest, LogOffset position) {
  const auto magic = load_be<std::int32_t>(rest.data());
  const std::int64_t size = load_be<std::int32_t>(rest.data() + dledger::kSizeAt);
  after_found_ = position + size;
  if (magic == dledger::kBlankMagic && after_found_ == segment_->end) return Found::blank;

  defect_ = magic == 0 && size == 0 ? Defect::zeros : Defect::bad_frame;
  if (!dledger::entry_size(rest, position)) return Found::defect;
  if (size == dledger::kHeaderBytes) return Found::empty_entry;  // A new leader's first.

  rest.remove_prefix(dledger::kHeaderBytes);
  defect_ = record_.parse(rest);
  if (defect_ == Defect::none) defect_ = record_.check(rest, position + dledger::kHeaderBytes);
  if (defect_ == Defect::none && record_.end() != after_found_) defect_ = Defect::bad_frame;
  return defect_ == Defect::none ? Found::record : Found::defect;
}

/// Looks for an intact record that starts in [at, until) of the current segment, and advances `at`.
std::optional<LogOffset> Scanner::search_bytes(LogOffset& at, LogOffset until) {
  const std::size_t magic_at = kMagicAt + (segment_->is_dledger ? dledger::kHeaderBytes : 0);
  const auto magic = [this](std::size_t within) {
    return within + sizeof kMagicV1 <= bytes_.size() ? load_be<std::uint32_t>(&bytes_[within]) : 0;
  };
  if (all_zero(bytes_.substr(at - segment_->start, until - at + kBlankBytes))) {
    at = until;
    return std::nullopt;
  }
  for (; at < until; at = at + 1) {
    const std::size_t within = at - segment_->start;
    const bool candidate = is_record_magic(magic(within + magic_at)) ||
                           (!segment_->is_dledger && magic(within + kMagicAt) == kBlankMagic);
    const Found found = candidate ? read_at(at) : Found::defect;
    if (found == Found::record) return at;
    if (found == Found::blank) {  // Whatever follows a blank is stale.
      end_of_debris_ = at + kBlankBytes;
      at = segment_->end;
      break;
    }
    if (bytes_[within] != 0) end_of_debris_ = at + 1;
  }
  return std::nullopt;
}

/// The first intact record that starts in [from, until). Holes are skipped without being touched.
std::optional<LogOffset> Scanner::search(LogOffset from, LogOffset until) {
  end_of_debris_ = from;
  for (const Segment* segment = log_.segment_at_or_after(from);
       segment != nullptr && segment->start < until;
       segment = log_.segment_at_or_after(segment->end)) {
    LogOffset at = std::max(from, segment->start);
    if (!enter_segment(at)) continue;
    LogOffset stop = std::min(until, segment->start + static_cast<std::int64_t>(bytes_.size()));
    // A chunk of a parallel scan has a record in its first block; asking for holes would cost more.
    LogOffset data_end = at + kSearchBlockBytes;
    for (bool is_bounded = false; at < stop;) {
      if (at >= data_end) {
        mapping_->throw_if_shrunk();
        // On tmpfs a page that we touch stops being a hole, so holes alone would never end this.
        if (!std::exchange(is_bounded, true)) {
          stop = std::min(stop, segment->start + mapping_->file().end_of_content());
        }
        const auto data = mapping_->file().next_data(at - segment->start);
        if (!data) break;
        // A record's first bytes are zeros, which may lie in the hole.
        at = std::max(at, segment->start + data->begin - kMagicAt);
        data_end = segment->start + data->end;
      }
      if (at >= stop) break;
      if (const auto found = search_bytes(at, std::min(stop, at + kSearchBlockBytes))) return found;
    }
  }
  return std::nullopt;
}

bool Scanner::seek() {
  const auto found = search(position_, until_);
  position_ = found.value_or(position_);
  return found.has_value();
}

/// A live writer may have finished the record while we searched past it, or, since a batch is
/// copied in no particular order, be about to.
bool Scanner::appears_on_rereading() {
  using namespace std::chrono_literals;
  for (auto pause = 1ms; read_at(position_) == Found::defect; pause *= 4) {
    if (pause > 300ms || defect_ == Defect::missing_segment || !log_.store().is_live())
      return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

/// Nothing if there turns out to be no defect, and the scan can go on.
std::optional<Scanner::Step> Scanner::step_over_defect() {
  const Defect cause = defect_;
  if (!mapping_ && segment_ != nullptr && segment_->start <= position_) {
    position_ = segment_->end;  // Listed, but expired since.
    return std::nullopt;
  }
  const auto resume = search(position_, kNoLimit);
  const LogOffset end_of_debris = end_of_debris_;
  if (mapping_) mapping_->check_size();
  if (!resume && end_of_debris == position_) {
    ended_ = true;
    return finish();
  }
  // Asked before rereading: a writer that has gone by now has finished its record.
  if (!resume && log_.store().is_live()) {
    ended_ = true;
    return finish();
  }
  if (resume ? appears_on_rereading() : read_at(position_) != Found::defect) return std::nullopt;

  damage_ = {position_, resume.value_or(end_of_debris), cause, !resume};
  position_ = resume.value_or(position_);
  ended_ = !resume;
  return Step::damage;
}

Scanner::Step Scanner::finish() {
  if (mapping_) mapping_->check_size();
  return Step::end;
}

/// The usual step: an intact record in the middle of the current plain segment.
inline bool Scanner::take_plain_record() {
  if (!mapping_ || segment_->is_dledger || ended_ || position_ >= until_) return false;
  const std::size_t within = position_ - segment_->start;
  if (within >= bytes_.size()) return false;
  const std::string_view rest(&bytes_[within], bytes_.size() - within);
  if (record_.parse(rest) != Defect::none) return false;
  // Each record's place depends on the one before, which the processor cannot foresee.
  const std::size_t size = record_.size(), end = std::min(kPrefetchAheadBytes + size, rest.size());
  for (std::size_t at = std::max(kPrefetchAheadBytes, size); at < end; at += kCacheLineBytes) {
    __builtin_prefetch(&rest[at]);
  }
  if (record_.check(rest, position_) != Defect::none) return false;
  position_ = position_ + record_.size();
  return true;
}

[[gnu::flatten]] Scanner::Step Scanner::next() {
  if (mapping_) mapping_->throw_if_shrunk();
  return take_plain_record() ? Step::record : take_any_step();
}

[[gnu::noinline]] Scanner::Step Scanner::take_any_step() {
  while (!ended_ && position_ < until_) {
    const Found found = read_at(position_);
    if (found == Found::defect) {
      if (const auto step = step_over_defect()) return *step;
      continue;
    }
    position_ = after_found_;
    if (found == Found::record) return Step::record;
  }
  return finish();
}

LogOffset find_end_of_log(const CommitLog& log) {
  const LogOffset content_end = log.end_of_content();
  for (std::int64_t back = 16 * kKiB;; back *= 16) {
    Scanner scanner(log, content_end - back);
    if (!scanner.seek() && content_end - back > log.start()) continue;
    while (scanner.next() != Scanner::Step::end) {
    }
    return scanner.position();
  }
}

}  // namespace mqstore
