#include "libstore/log/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "formats/dledger.hpp"
#include "formats/invariant.hpp"
#include "libstore/log/whole_records.hpp"

namespace mqstore {
namespace {

using namespace record_layout;

constexpr std::int64_t kSearchBlockBytes = 4 * kKiB;
/// Reading this much costs less than asking the file where its holes are. A chunk of a parallel
/// scan is no longer, or each chunk of a segment of zeros would read all of that segment.
constexpr std::int64_t kShortSearchBytes = kMiB;
constexpr std::size_t kPrefetchAheadBytes = 2 * kKiB;
constexpr std::size_t kHalfPageBytes = 2 * kKiB;

/// A bad page is noticed only when it is touched, and the check of a record touches only the ends
/// of its topic and properties.
bool may_have_unread_page(const RecordView& record) {
  return record.bytes().size() - record.body().size() > kHalfPageBytes;
}

bool has_unreadable_prefix(const io::Mapping& mapping, std::string_view rest, std::int64_t bytes) {
  const std::int64_t begin = rest.data() - mapping.bytes().data();
  return mapping.has_faulted() && mapping.end_of_unreadable({begin, begin + bytes}) != 0;
}

}  // namespace

std::string describe(const Damage& damage, const CommitLog& log) {
  const Segment* segment = log.segment_at_or_after(damage.begin);
  const bool in_file = segment != nullptr && segment->start <= damage.begin;
  return fmt::format("{} at log offset {}{}: {} ({} bytes)",
                     damage.is_torn_tail ? "torn tail" : "damage", damage.begin.value,
                     in_file ? " in " + segment->path.native() : "", describe(damage.cause),
                     damage.end - damage.begin);
}

Defect read_record(const io::Mapping& mapping, std::string_view rest, LogOffset position,
                   RecordView& record) {
  Defect defect = record.parse(rest);
  if (defect == Defect::none) defect = record.check(rest, position);
  if (defect == Defect::none && may_have_unread_page(record)) {
    const volatile char* bytes = rest.data();
    for (std::size_t at = 0; at < record.bytes().size(); at += kHalfPageBytes) {
      [[maybe_unused]] const char touched = bytes[at];
    }
  }
  // The result depends on the record's bytes, and for a torn end also on those that follow it.
  std::int64_t bytes = defect == Defect::none ? 0 : kBlankBytes;
  if (rest.size() >= kBlankBytes && is_record_magic(load_be<std::uint32_t>(&rest[kMagicAt]))) {
    bytes += load_be<std::uint32_t>(rest.data());
  }
  return has_unreadable_prefix(mapping, rest, bytes) ? Defect::read_error : defect;
}

Scanner::Scanner(const SegmentSource& log, LogOffset from, LogOffset until)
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
  if (mapping_) mapping_->confirm({});
  segment_ = log_.segment_at_or_after(position);
  mapping_ = segment_ != nullptr && segment_->start <= position ? log_.open(*segment_) : nullptr;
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

  defect_ = read_record(*mapping_, rest, position, record_);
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

  if (!dledger::entry_size(rest, position)) {
    defect_ = magic == 0 && size == 0 ? Defect::zeros : Defect::bad_frame;
    if (has_unreadable_prefix(*mapping_, rest, dledger::kHeaderBytes)) defect_ = Defect::read_error;
    return Found::defect;
  }
  if (size == dledger::kHeaderBytes) return Found::empty_entry;  // A new leader's first.

  rest.remove_prefix(dledger::kHeaderBytes);
  defect_ = read_record(*mapping_, rest, position + dledger::kHeaderBytes, record_);
  if (defect_ == Defect::none && record_.end() != after_found_) defect_ = Defect::bad_frame;
  return defect_ == Defect::none ? Found::record : Found::defect;
}

/// Whether the next segment's first record was too large for the place of this blank, and any
/// intact records after it are left over from before a truncation. Such a blank is real.
bool Scanner::is_needed_blank(LogOffset blank) const {
  const Segment* next = log_.segment_at_or_after(segment_->end);
  const auto mapping = next != nullptr && next->start == segment_->end ? log_.open(*next) : nullptr;
  if (!mapping) return false;
  std::int64_t size = 0;
  if (next->is_dledger) {
    size = dledger::entry_size(mapping->bytes(), next->start).value_or(0);
  } else if (RecordView first; first.parse(mapping->bytes()) == Defect::none) {
    size = first.size();
  }
  const LogOffset first = segment_->start;
  return size + kBlankBytes > segment_->end - blank &&
         !hides_current_records(*mapping_, first, blank - first, *mapping);
}

/// Reads at the scan's position. A blank that would hide intact records is a defect.
Scanner::Found Scanner::read_next() {
  const Found found = read_at(position_);
  if (found != Found::blank || is_needed_blank(position_)) return found;
  const Gap gap = search(position_ + kBlankBytes, segment_->end);
  after_found_ = segment_->end;
  defect_ = gap.next_record ? Defect::early_blank : Defect::read_error;
  return gap.next_record || gap.has_read_error ? Found::defect : Found::blank;
}

/// Advances `at` to an intact record or to the blank that ends the segment, else to `until`.
Scanner::Found Scanner::search_block(LogOffset& at, LogOffset until, Gap& gap) {
  const std::size_t magic_at = kMagicAt + (segment_->is_dledger ? dledger::kHeaderBytes : 0);
  const auto magic = [this](std::size_t within) {
    return within + sizeof kMagicV1 <= bytes_.size() ? load_be<std::uint32_t>(&bytes_[within]) : 0;
  };
  if (all_zero(bytes_.substr(at - segment_->start, until - at + kBlankBytes))) at = until;
  for (; at < until; at = at + 1) {
    const std::size_t within = at - segment_->start;
    const bool candidate = is_record_magic(magic(within + magic_at)) ||
                           (!segment_->is_dledger && magic(within + kMagicAt) == kBlankMagic);
    const Found found = candidate ? read_at(at) : Found::defect;
    if (found == Found::record) return found;
    if (found == Found::blank && is_needed_blank(at)) {
      gap.content_end = at + kBlankBytes;
      return found;
    }
    if (bytes_[within] != 0) gap.content_end = at + 1;
  }
  return Found::defect;
}

/// Looks for an intact record that starts in [from, until). Holes are skipped, not touched.
Scanner::Gap Scanner::search(LogOffset from, LogOffset until) {
  Gap gap{.content_end = from};
  for (const Segment* segment = log_.segment_at_or_after(from);
       segment != nullptr && segment->start < until && !gap.next_record;
       segment = log_.segment_at_or_after(segment->end)) {
    const LogOffset start = segment->start;
    LogOffset at = std::max(from, start);
    if (!enter_segment(at)) continue;
    const LogOffset stop = std::min(until, start + std::ssize(bytes_));
    LogOffset data_end = until - from <= kShortSearchBytes ? stop : at + kSearchBlockBytes;
    for (Found found = Found::defect; found == Found::defect && at < stop;) {
      if (at >= data_end) {
        const auto data = mapping_->next_content(at - start);
        if (!data) break;
        // A record's first bytes are zeros, which may lie in the hole.
        at = std::max(at, start + data->begin - kMagicAt);
        data_end = start + data->end;
        continue;
      }
      const std::int64_t block = at - start;
      found = search_block(at, std::min({stop, data_end, at + kSearchBlockBytes}), gap);
      if (found == Found::record) gap.next_record = at;
      if (const std::int64_t end = mapping_->end_of_unreadable({block, at - start})) {
        gap.content_end = std::max(gap.content_end, start + end);
        gap.has_read_error = true;
      }
    }
  }
  return gap;
}

bool Scanner::seek() {
  in_use_ = {};
  const auto found = search(position_, until_).next_record;
  position_ = found.value_or(position_);
  return found.has_value();
}

/// A live writer may have finished the record while we searched past it, or, since a batch is
/// copied in no particular order, be about to.
bool Scanner::appears_on_rereading() {
  using namespace std::chrono_literals;
  for (auto pause = 1ms; read_next() == Found::defect; pause *= 4) {
    const bool is_final = defect_ == Defect::missing_segment || defect_ == Defect::read_error;
    if (pause > 300ms || is_final || !log_.is_live()) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

/// Nothing if there turns out to be no damage.
std::optional<Scanner::Step> Scanner::step_over_defect() {
  const Defect cause = defect_;
  if (!mapping_ && segment_ != nullptr && segment_->start <= position_) {
    position_ = segment_->end;  // Listed, but expired since.
    return std::nullopt;
  }
  const auto [resume, content_end, has_read_error] = search(position_, kNoLimit);
  if (mapping_) mapping_->confirm({});
  // Liveness is asked before rereading: a writer that has gone by now has finished its record.
  ended_ = !resume && (content_end == position_ || (!has_read_error && log_.is_live()));
  if (ended_ || (resume ? appears_on_rereading() : read_next() != Found::defect))
    return std::nullopt;

  damage_ = {position_, resume.value_or(content_end), cause, !resume,
             has_read_error || cause == Defect::read_error};
  assert_that(damage_.begin <= damage_.end && cause != Defect::none,
              "damage has a cause, and does not end before it begins");
  position_ = resume.value_or(position_);
  ended_ = !resume;
  return Step::damage;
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
  if (may_have_unread_page(record_) || mapping_->has_faulted()) return false;
  in_use_ = {position_ - segment_->start, position_ + record_.size() - segment_->start};
  position_ = position_ + record_.size();
  return true;
}

[[gnu::flatten]] Scanner::Step Scanner::next() {
  return take_plain_record() ? Step::record : take_any_step();
}

[[gnu::noinline]] Scanner::Step Scanner::take_any_step() {
  const io::Extent used = std::exchange(in_use_, {});
  if (mapping_ && mapping_->has_faulted()) mapping_->confirm(used);
  while (!ended_ && position_ < until_) {
    const Found found = read_next();
    if (found == Found::defect) {
      if (const auto step = step_over_defect()) return *step;
      continue;
    }
    assert_that(after_found_ > position_, "each step of a scan moves forward");
    position_ = after_found_;
    if (found != Found::record) continue;
    in_use_ = {record_.log_offset() - segment_->start, position_ - segment_->start};
    return Step::record;
  }
  if (mapping_) mapping_->confirm({});
  return Step::end;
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
