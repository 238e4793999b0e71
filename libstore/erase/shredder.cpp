#include "libstore/erase/shredder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/erased_record.hpp"
#include "libstore/index/key_index.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/journal/journal.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/search/matcher.hpp"

namespace mqstore {
namespace {

/// They hold offsets, hashes and settings. Opening `lock` could drop our locks.
bool holds_no_message(const std::string& name) {
  constexpr std::array kNames{"lock",
                              "config",
                              "index",
                              "consumequeue",
                              "timerlog",
                              "timerwheel",
                              "consumequeue_ext",
                              "batchconsumequeue",
                              "consumequeue_rocksdb"};
  return std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

bool is_packed(const Path& file) {
  constexpr std::array kEndings{".gz", ".tgz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".7z"};
  return std::find(kEndings.begin(), kEndings.end(), file.extension()) != kEndings.end();
}

/// The log offset that the name of a segment, or of a copy of one, begins with.
std::optional<LogOffset> start_of_copy(const Path& file) {
  const auto start = start_in_name(file.filename().native());
  return start ? std::optional(LogOffset{*start}) : std::nullopt;
}

}  // namespace

Shredder::Shredder(const CommitLog& log, const Selection& selection)
    : log_(log), store_(log.store()) {
  for (const Path& directory : store_.log_directories()) list(directory, true);
  if (const auto& dledger = store_.dledger_directory()) {
    listed_.insert(io::resolved(*dledger / "index"));
    list(*dledger / "data", true);
  }
  for (const char* own : {"mqstore/repair", "mqstore/saved", "mqstore/discarded"}) {
    list(path_below(store_.root(), own), true);
  }
  list(store_.root(), false);

  // These choose by what the log holds now, and mean nothing elsewhere.
  if (selection.limit || selection.last || selection.pending || !selection.unconsumed_by.empty()) {
    return;
  }
  const QueueScope scope = QueueScope::of(store_.without_reports(), selection);
  const Matcher matcher(selection, scope);
  const RecordTest is_selected = [&](const Match& match) {
    return matcher.test_position(match.record(), std::nullopt) &&
           matcher.test_content(match) == Verdict::yes;
  };
  std::vector<OtherFile> searched = files_;
  const LogOffset end = find_end_of_log(log);
  for (const Segment& segment : log.segments()) {
    if (segment.end <= end) continue;
    searched.push_back({segment.path, std::max<std::int64_t>(end - segment.start, 0)});
  }
  for (const OtherFile& file : searched) {
    select_in(file, is_selected);
    if (!selection.grep.empty()) select_damaged_bodies(file, matcher);
  }
  for (const std::string& key : keys_of(selection)) remnants_.add_key(key);
  for (const std::string& id : ids_of(selection)) remnants_.add_key(id);
}

void Shredder::report_not_cleaned(const Path& file, std::string why) {
  not_cleaned_.push_back({Severity::warning, "not-cleaned", file, std::nullopt, std::move(why)});
}

void Shredder::list(const Path& directory, bool may_overwrite) {
  namespace fs = std::filesystem;
  if (!listed_.insert(io::resolved(directory)).second) return;
  for (const io::DirectoryEntry& entry : io::list_directory(directory)) {
    const Path path = directory / entry.name;
    if (directory == store_.root() && holds_no_message(entry.name)) continue;
    if (listed_.contains(io::resolved(path))) continue;
    const auto start = start_of_copy(path);
    const Segment* segment = start ? log_.segment_at_or_after(*start) : nullptr;
    std::error_code ignored;
    if (segment != nullptr && fs::equivalent(path, segment->path, ignored)) continue;
    if (fs::is_symlink(path)) {
      report_not_cleaned(path,
                         "this link points outside the store's own files, and was not followed");
    } else if (entry.is_directory) {
      list(path, may_overwrite);
    } else if (is_packed(path)) {
      report_not_cleaned(path, "this archive is compressed, and was not searched");
    } else if (entry.size > 0 && fs::is_regular_file(path)) {
      const bool has_lines = entry.name.ends_with(".jsonl") || entry.name.ends_with(".jsonl.part");
      const bool is_compacted = io::relative_within(path, store_.root() / "compaction").has_value();
      files_.push_back({path, 0, (may_overwrite || start || has_lines) && !is_compacted,
                        has_lines ? Remnants::Form::json_lines : Remnants::Form::bytes});
    }
  }
}

void Shredder::select_in(const OtherFile& file, const RecordTest& is_selected) {
  if (file.from >= io::status_of(file.path).value_or(io::FileStatus{}).size) return;
  const io::MappedFile mapped(io::File::open(file.path));
  const std::optional<Pending> not_pending;
  std::string scratch, of_member;
  Remnants::for_each_record(mapped, file.from, file.form, [&](const LooseRecord& loose) {
    const Match match(loose.record, not_pending, scratch);
    bool is_wanted = is_selected(match);
    try {
      if ((loose.record.sys_flag() & sys_flag::kInnerBatch) != 0) {
        for_each_member_record(loose.record, match.body(), [&](const RecordView& member) {
          is_wanted = is_wanted || is_selected({member, not_pending, of_member});
        });
      }
    } catch (const Error&) {
      is_wanted = is_selected(match);  // It is no batch after all.
    }
    if (is_wanted && !loose.record.is_from_repair()) remnants_.add(loose.record);
    check_erased_count(remnants_.count());
  });
}

/// A body whose header is damaged shows no topic, time or key, so only the pattern can choose it.
void Shredder::select_damaged_bodies(const OtherFile& file, const Matcher& matcher) {
  const bool is_from_log =
      start_of_copy(file.path) || io::relative_within(file.path, store_.own_path("saved"));
  if (!is_from_log || file.from >= io::status_of(file.path).value_or(io::FileStatus{}).size) return;
  const io::MappedFile mapped(io::File::open(file.path));
  std::int64_t searched = file.from;
  const auto search_until = [&](std::int64_t end) {
    std::string_view rest = mapped.bytes().substr(0, end).substr(std::min(searched, end));
    for (std::string_view found; !(found = matcher.find_pattern(rest)).empty();) {
      remnants_.add_text(found);
      rest.remove_prefix(found.data() + found.size() - rest.data());
    }
  };
  Remnants::for_each_record(mapped, file.from, file.form, [&](const LooseRecord& loose) {
    if (!loose.is_intact) return;
    search_until(loose.place.begin);
    searched = loose.place.end;
  });
  search_until(mapped.file().end_of_content());
}

/// Other files have such names too.
bool Shredder::is_copy_of_segment(const OtherFile& file, const io::MappedFile& mapped) const {
  const auto start = start_of_copy(file.path);
  if (!start || !file.may_overwrite) return false;
  const std::string folder = file.path.parent_path().filename();
  bool is_one = io::relative_within(file.path, store_.own_path("repair")) &&
                (folder.starts_with("commitlog") || folder == "dledger");
  if (is_one) return true;
  Remnants::for_each_record(mapped, 0, file.form, [&](const LooseRecord& loose) {
    is_one |= loose.is_intact && loose.record.log_offset() == *start + loose.place.begin;
  });
  return is_one;
}

void Shredder::add(const ErasedRecords& erased) {
  RecordReader reader(log_);
  for (const ErasedRecord& one : erased.records) {
    const RecordView* record = reader.at(one.log_offset);
    if (record == nullptr) store_.refuse_damage("the log has changed");
    remnants_.add(*record, one.reason != ErasedRecord::Reason::mention);
    erased_.push_back({one.log_offset, record->end()});
  }
  const RecordTest was_in_that_place = [&](const Match& match) {
    const LogOffset at = match.record().log_offset();
    const RecordView* stand_in = erased.stand_ins.contains(at) ? reader.at(at) : nullptr;
    return stand_in != nullptr && stand_in->topic() == match.record().topic();
  };
  if (!erased.stand_ins.empty()) {
    for (const OtherFile& file : files_) select_in(file, was_in_that_place);
  }
  for (const LogOffset at : erased.same_id) {
    const RecordView* record = reader.at(at);
    if (record == nullptr || !remnants_.resembles(*record)) continue;
    report_not_cleaned(
        log_.segment_at_or_after(at)->path,
        fmt::format("the record at log offset {0} has the id of an erased message, and may be a "
                    "copy of it; to erase it too, select it with --at {0}",
                    at.value));
  }
  ends_ = erased.ends;
}

bool Shredder::begin_change(const Path& file) {
  const bool is_first = cleaned_.insert(file).second;
  const auto in_journal = io::relative_within(file, store_.own_path("repair"));
  if (writes_ && is_first && in_journal && in_journal->has_parent_path()) {
    Journal::mark_shredded(store_.own_path("repair") / *in_journal->begin());
  }
  return writes_;
}

void Shredder::clean(const OtherFile& file) {
  const std::int64_t size = io::status_of(file.path).value_or(io::FileStatus{}).size;
  if (file.from >= size || remnants_.empty()) return;
  // Where the messages lay, a copy of their segment may have them too damaged to be known.
  std::vector<io::Extent> places;
  const io::MappedFile mapped(io::File::open(file.path));
  if (const auto start = start_of_copy(file.path);
      start && file.from == 0 && is_copy_of_segment(file, mapped)) {
    auto span = std::partition_point(erased_.begin(), erased_.end(),
                                     [&](const LogSpan& one) { return one.begin < *start; });
    for (; span != erased_.end() && span->begin - *start < size; ++span) {
      places.push_back({span->begin - *start, span->end - *start});
    }
  }
  // All are found before any is overwritten, which would hide the next.
  std::vector<std::pair<io::Extent, bool>> found;
  remnants_.find(mapped, file.from, file.form, places,
                 [&](io::Extent place, std::string_view stand_in) {
                   const bool joins = !found.empty() && !found.back().second && stand_in.empty() &&
                                      place.begin >= found.back().first.begin &&
                                      place.begin <= found.back().first.end;
                   if (!joins) found.emplace_back(place, !stand_in.empty());
                   found.back().first.end = std::max(found.back().first.end, place.end);
                 });
  if (found.empty()) {
    // An interrupted run may have cleaned it, and not yet synced that.
    if (writes_ && file.may_overwrite) mapped.file().sync();
    return;
  }
  if (!file.may_overwrite) {
    return report_not_cleaned(
        file.path,
        "this file holds bytes or a key of an erased message; mqstore must not overwrite "
        "this kind of file");
  }
  if (!begin_change(file.path)) return;
  const io::Attributes attributes = io::attributes_of(file.path);
  io::File out = io::File::open_for_writing(file.path);
  RecordView record;
  for (const auto& [place, has_stand_in] : found) {
    if (has_stand_in && record.parse(mapped.bytes().substr(place.begin)) == Defect::none) {
      out.write_at(place.begin, stand_in_for_erased(record));
    } else if (file.form == Remnants::Form::json_lines) {
      out.write_at(place.begin, std::string(place.end - place.begin, ' '));
    } else {
      out.erase(place);
    }
  }
  out.sync();
  io::set_attributes(file.path, attributes);
}

/// A broker leaves there whatever its buffers held, and never reads it.
void Shredder::clean_after_blank(const Segment& segment, LogOffset blank) {
  const io::Extent unused{blank - segment.start + record_layout::kBlankBytes, segment.file_bytes};
  if (io::File::open(segment.path).end_of_content() <= unused.begin) return;
  if (!begin_change(segment.path)) return;
  const io::Attributes attributes = io::attributes_of(segment.path);
  io::File file = io::File::open_for_writing(segment.path);
  file.erase(unused);
  file.sync();
  io::set_attributes(segment.path, attributes);
}

void Shredder::clean_journal(const Path& directory, bool drops_index) {
  for (const char* side : {Journal::kBefore, Journal::kAfter}) {
    const Path index = directory / side / "index";
    if (!drops_index || !io::is_present(index) || !begin_change(index)) continue;
    io::remove_path(path_below(directory, index.lexically_relative(directory).native()));
    io::sync_directory(index.parent_path());
  }
  const Path path = directory / Journal::kManifest;
  Manifest manifest;
  try {
    const auto text = io::read_file(path, Journal::kMostManifestBytes);
    if (!text) return;
    manifest = parse_manifest(*text);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::io) throw;
    return report_not_cleaned(path,
                              "this manifest cannot be read, and may list keys of lost messages");
  }
  if (const Path& kept = manifest.kept_in; !kept.empty() && io::is_visible(kept)) {
    report_not_cleaned(kept, "a trim has moved segments here, and they were not searched");
  }
  const auto is_gone = [this](const std::string& key) { return remnants_.has_key(key); };
  std::size_t dropped = 0;
  for (LostMessages& lost : manifest.lost) {
    dropped += std::erase_if(lost.keys, is_gone);
    if (is_gone(lost.msg_id)) dropped += std::exchange(lost.msg_id, {}).size();
  }
  if (dropped > 0 && begin_change(path)) {
    io::replace_file(path, print_manifest(manifest), directory / "scratch");
  }
}

void Shredder::run(bool writes, EraseReport& report) {
  writes_ = writes;
  const Path journals = store_.own_path("repair");
  for (const OtherFile& file : files_) {
    const bool is_manifest = file.path.filename() == Journal::kManifest &&
                             file.path.parent_path().parent_path() == journals;
    if (!is_manifest) clean(file);
  }
  const bool has_messages = remnants_.count() > 0;
  const LogOffset end = ends_.empty() ? log_.start() : ends_.rbegin()->second;
  for (const Segment& segment : log_.segments()) {
    if (segment.end > end) {
      clean({segment.path, std::max<std::int64_t>(end - segment.start, 0), true});
    } else if (const auto used = ends_.find(segment.start); has_messages) {
      clean_after_blank(segment, used == ends_.end() ? segment.start : used->second);
    }
  }
  for (const auto& journal : io::list_directory(journals)) {
    if (journal.is_directory && journal.name != Journal::kDraft) {
      clean_journal(journals / journal.name, has_messages);
    }
  }
  const KeyIndex index(store_);
  for (const IndexFile& file : index.files()) {
    if (erased_.empty() || (index.geometry() && file.size == index.geometry()->file_bytes()))
      continue;
    report_not_cleaned(
        file.path,
        "the number of slots in this IndexFile is not known, so it keeps the hashes of the keys; "
        "'mqstore rebuild-index' makes a new one");
  }
  report.cleaned = {cleaned_.begin(), cleaned_.end()};
  report.not_cleaned = not_cleaned_;
}

}  // namespace mqstore
