#include "libstore/log/commit_log.hpp"

#include <algorithm>

#include "libstore/io/directory.hpp"
#include "libstore/layout/segment_head.hpp"
#include "libstore/log/segment_size.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kCachedMappings = 8;

/// A segment that was saved under another name still says where it belongs.
std::int64_t start_of_lone_segment(const Path& file) {
  const auto named = start_in_name(file.filename().native());
  return named ? *named : SegmentHead(file).start();
}

}  // namespace

CommitLog::CommitLog(const Store& store, const std::vector<Segment>* overlay) : store_(store) {
  refresh();
  if (overlay == nullptr || overlay->empty()) return;
  segments_ = *overlay;
  segment_bytes_ = segments_.back().end - segments_.back().start;
}

void CommitLog::refresh() {
  segments_.clear();
  strays_.clear();
  segment_bytes_ = store_.settings().segment_bytes.value_or(Settings::kDefaultSegmentBytes);
  if (store_.is_bare_log()) {
    list_bare_log();
  } else {
    list_segments(store_.log_directories(), false);
    if (const auto& directory = store_.dledger_directory()) {
      list_segments({*directory / "data"}, true);
    }
  }
  std::erase_if(cache_, [this](const auto& cached) {
    const Segment* segment = segment_at_or_after(cached.first);
    return segment == nullptr || segment->start != cached.first ||
           segment->file_bytes != std::ssize(cached.second->bytes()) ||
           cached.second->has_faulted() || !cached.second->file().is_at_its_path();
  });
}

void CommitLog::list_segments(const std::vector<Path>& directories, bool is_dledger) {
  io::ReadErrors* errors = store_.read_errors();
  io::FileChain chain(directories, segment_bytes_, 1, errors);
  segment_bytes_ = true_segment_bytes(chain, segment_bytes_, errors);
  if (segment_bytes_ != chain.file_bytes()) {
    chain = io::FileChain(directories, segment_bytes_, 1, errors, segment_bytes_);
  }
  add_segments(chain, is_dledger);
}

void CommitLog::list_bare_log() {
  const Path& path = store_.root();
  const io::FileChain chain = io::status_of(path).value_or(io::FileStatus{}).is_directory
                                  ? io::FileChain({path}, segment_bytes_, 1, store_.read_errors())
                                  : io::FileChain::of_one_file(path, start_of_lone_segment(path));
  const auto& members = chain.members();
  add_segments(chain, std::any_of(members.begin(), members.end(), [&](const auto& member) {
                 return SegmentHead(chain.path_of(member), store_.read_errors()).is_dledger();
               }));
}

void CommitLog::add_segments(const io::FileChain& chain, bool is_dledger) {
  strays_.insert(strays_.end(), chain.strays().begin(), chain.strays().end());
  if (chain.members().empty()) return;
  segment_bytes_ = chain.file_bytes();
  // In a mixed store, DLedger takes over from its first file on.
  const LogOffset first{chain.members().front().start};
  std::erase_if(segments_, [&](const Segment& earlier) { return earlier.end > first; });
  for (const auto& member : chain.members()) {
    segments_.push_back({LogOffset{member.start}, LogOffset{member.start + segment_bytes_},
                         chain.path_of(member), member.size, member.modified_ns, is_dledger});
  }
}

LogOffset SegmentSource::start() const {
  return segments_.empty() ? LogOffset{} : segments_[0].start;
}

const Segment* SegmentSource::segment_at_or_after(LogOffset offset) const {
  const auto found = std::partition_point(segments_.begin(), segments_.end(),
                                          [&](const Segment& one) { return one.end <= offset; });
  return found == segments_.end() ? nullptr : &*found;
}

std::shared_ptr<const io::MappedFile> CommitLog::map(const Segment& segment) const {
  const std::lock_guard lock(cache_mutex_);
  for (const auto& [start, mapping] : cache_) {
    if (start == segment.start) return mapping;
  }
  const bool is_overlaid = !segment.source.empty();
  auto file =
      io::File::open_if_present(is_overlaid ? segment.source : segment.path, store_.read_errors());
  if (!file) return nullptr;
  if (cache_.size() == kCachedMappings) cache_.pop_back();
  cache_.emplace_front(segment.start,
                       is_overlaid ? std::make_shared<const io::MappedFile>(
                                         std::move(*file), segment.file_bytes, segment.layers)
                                   : std::make_shared<const io::MappedFile>(std::move(*file)));
  return cache_.front().second;
}

void CommitLog::prefetch(LogOffset from, LogOffset until) const {
  const Segment* segment = segment_at_or_after(from);
  if (segment == nullptr || segment->start > from) return;
  if (const auto mapping = map(*segment)) {
    mapping->prefetch({from - segment->start, until - segment->start});
  }
}

LogOffset CommitLog::end_of_content() const {
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    const auto file = io::File::open_if_present(
        segment->source.empty() ? segment->path : segment->source, store_.read_errors());
    std::int64_t end = file ? file->end_of_content(io::Unreadable::is_content) : 0;
    for (const io::Layer& layer : segment->layers) end = std::max(end, layer.extent.end);
    if (end > 0) return std::min(segment->start + end, segment->end);
  }
  return start();
}

}  // namespace mqstore
