#include "libstore/verify/heal_source.hpp"

#include <algorithm>
#include <map>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/whole_records.hpp"

namespace mqstore {
namespace {

constexpr int kRecordsAskedForPlace = 1000;

Store open_source(const Path& path, const Store& healed) try {
  StoreOptions options;
  options.jobs = healed.options().jobs;
  const bool is_dledger_folder =
      path.native().find("dledger-") != std::string::npos && io::is_visible(path / "data");
  return {is_dledger_folder ? path / "data" : path, noting_read_errors(options),
          Store::Access::source};
} catch (const Error& error) {
  fail(error.kind(), "a source cannot be used: {}", error.what());
}

std::vector<Path> places_of_log(const Store& store) {
  if (store.is_bare_log()) return {store.root()};
  std::vector<Path> all = store.segment_directories();
  return all;
}

/// The segment that the file's name gives, if one of its records agrees; else that of most records.
std::optional<Segment> segment_in(const Path& path, std::int64_t segment_bytes,
                                  io::ReadErrors* errors) {
  std::error_code ignored;
  auto file = std::filesystem::is_regular_file(path, ignored)
                  ? io::File::open_if_present(path, errors)
                  : std::nullopt;
  if (!file) return std::nullopt;
  const auto named = start_in_name(path.filename().native());
  const io::MappedFile mapped(std::move(*file));
  const std::string_view bytes = mapped.bytes();
  std::map<std::pair<std::int64_t, bool>, int> votes;
  int asked = 0;
  for_each_whole_record(mapped, {0, std::ssize(bytes)}, [&](std::int64_t at, const auto& record) {
    constexpr std::int64_t kHeader = dledger::kHeaderBytes;
    const std::int64_t start = record.log_offset().value - at;
    const bool is_dledger = at >= kHeader && dledger::entry_size(bytes.substr(at - kHeader),
                                                                 LogOffset{start + at - kHeader});
    if (start < 0 || start % segment_bytes != 0) return ++asked < kRecordsAskedForPlace;
    // A few must agree, since one may have lost its DLedger header.
    const int count = votes[{start, is_dledger}] += start == named ? kRecordsAskedForPlace : 1;
    return count < 3 * kRecordsAskedForPlace && ++asked < kRecordsAskedForPlace;
  });
  if (votes.empty()) return std::nullopt;
  const auto [start, is_dledger] =
      std::max_element(votes.begin(), votes.end(), [](const auto& a, const auto& b) {
        return std::pair(a.second, a.first.second) < std::pair(b.second, b.first.second);
      })->first;
  return Segment{LogOffset{start},
                 LogOffset{start + segment_bytes},
                 path,
                 std::ssize(bytes),
                 io::status_of(path, errors).value_or(io::FileStatus{}).modified_ns,
                 is_dledger};
}

}  // namespace

HealSource::HealSource(Path path, const Store& healed)
    : path_(std::move(path)), store_(open_source(path_, healed)), listed_(store_) {
  for (const Path& theirs : places_of_log(store_)) {
    for (const Path& ours : places_of_log(healed)) {
      if (!io::relative_within(io::resolved(theirs), io::resolved(ours))) continue;
      fail(ErrorKind::bad_input,
           "the source {} is the store's own log, or a part of it; name a replica or a backup",
           printable(path_.native()));
    }
  }
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path_, ignored) &&
      !start_in_name(path_.filename().native()) && !segment_in(path_, 1, store_.read_errors())) {
    fail(ErrorKind::not_a_store,
         "the source {} is not a CommitLog segment: it holds no record. If it is an archive, "
         "unpack it first",
         printable(path_.native()));
  }
}

bool HealSource::take_in(const Path& file) {
  const auto is_segment = [](const Path& one) {
    const auto start = start_in_name(one.filename().native());
    std::error_code ignored;
    return start && one.filename() == io::FileChain::name_for(*start) &&
           std::filesystem::is_regular_file(one, ignored);
  };
  const Path folder = io::normal(file).parent_path();
  if (!is_segment(file) || !is_segment(store_.root()) ||
      io::normal(store_.root()).parent_path() != folder) {
    return false;
  }
  more_files_.push_back(file);
  path_ = folder;
  return true;
}

bool HealSource::may_have_segments_of(std::int64_t bytes) const {
  const auto fits = [bytes](const Segment& one) {
    return one.file_bytes <= bytes && one.start.value % bytes == 0;
  };
  return segment_bytes() == bytes ||
         std::all_of(listed_.segments().begin(), listed_.segments().end(), fits);
}

bool HealSource::open_log(std::int64_t segment_bytes) {
  std::vector<Path> files = more_files_;
  for (const Segment& segment : listed_.segments()) files.push_back(segment.path);
  files.insert(files.end(), listed_.strays().begin(), listed_.strays().end());
  std::map<LogOffset, Segment> by_start;
  for (const Path& file : files) {
    const auto segment = segment_in(file, segment_bytes, store_.read_errors());
    if (!segment) continue;
    const auto [known, is_new] = by_start.try_emplace(segment->start, *segment);
    if (!is_new && file.filename() == io::FileChain::name_for(segment->start.value)) {
      known->second = *segment;
    }
  }
  if (by_start.empty()) return false;
  std::vector<Segment> segments;
  segments.reserve(by_start.size());
  for (auto& [start, segment] : by_start) segments.push_back(std::move(segment));
  end_ = log_.emplace(store_, &segments).end_of_content();
  return true;
}

MessageWalk::MessageWalk(const CommitLog& log, LogSpan part)
    : log_(log), scanner_(log, part.begin, part.end), has_ended_(!scanner_.seek()) {}

bool MessageWalk::next() {
  damage_.reset();
  while (!has_ended_) {
    const Scanner::Step step = corrected_.next();
    has_ended_ = step == Scanner::Step::end;
    if (step == Scanner::Step::damage) damage_ = corrected_.damage();
    if (step != Scanner::Step::record || corrected_.record().marks_loss()) continue;
    copy_.record = corrected_.record();
    copy_.is_dledger = log_.segment_at_or_after(copy_.record.log_offset())->is_dledger;
    return true;
  }
  return false;
}

std::optional<RecordCopy> copy_at(RecordReader& reader, LogOffset at) {
  const RecordView* record = reader.at(at);
  if (record == nullptr) return std::nullopt;
  const Segment& segment = *reader.log().segment_at_or_after(at);
  return RecordCopy{*record, segment.is_dledger && at - segment.start >= dledger::kHeaderBytes};
}

}  // namespace mqstore
