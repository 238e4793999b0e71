#include "libstore/dispatch/index_dispatcher.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kPrefetchAhead = 32;

}  // namespace

IndexDispatcher::IndexDispatcher(const Store& store, Treatment treatment)
    : store_(store), treatment_(treatment), index_(store) {
  if (index_.files().empty()) {
    start_adding();
  } else {
    audit_.emplace(index_);
  }
}

IndexDispatcher::IndexDispatcher(const Store& store)
    : store_(store), treatment_(Treatment::extend), index_(store) {
  start_adding();
}

IndexDispatcher::IndexDispatcher(const Store& store, const Path& staging, IndexGeometry geometry)
    : store_(store), treatment_(Treatment::rebuild), index_(store) {
  builder_.emplace(staging, geometry);
}

void IndexDispatcher::start_adding() {
  audit_.reset();
  if (treatment_ == Treatment::check) return;
  const auto& files = index_.files();
  builder_.emplace(store_.index_directory(), index_.require_geometry(),
                   files.empty() ? nullptr : &files.back());
}

std::span<const std::int32_t> IndexDispatcher::lacking(const DispatchBatch& batch,
                                                       const DispatchBatch::IndexRequest& request) {
  const auto hashes = batch.hashes_of(request);
  if (!audit_) return hashes;
  const auto coverage = audit_->check(request.record, hashes);
  const std::size_t needed = hashes.size() - (request.ends_with_tag ? 1 : 0);
  if (coverage.keys_present >= needed) return {};
  if (coverage.index_ended) audit_->finish(request.record + 1);
  needs_rebuild_ = !coverage.index_ended || audit_->flaw();
  if (needs_rebuild_) return {};
  start_adding();
  return hashes.subspan(coverage.keys_present);
}

void IndexDispatcher::dispatch(const DispatchBatch& batch) {
  const auto all = batch.hashes();
  std::size_t prefetched = 0;
  for (const auto& request : batch.index_requests()) {
    if (needs_rebuild_) return;
    const auto hashes = lacking(batch, request);
    keys_ += std::ssize(hashes);
    if (!builder_) continue;
    for (; prefetched < std::min(all.size(), request.first_hash + kPrefetchAhead); ++prefetched) {
      builder_->prefetch(all[prefetched]);
    }
    builder_->add(request.record, request.stored, hashes);
  }
}

void IndexDispatcher::finish(LogOffset log_end) {
  if (!audit_ || needs_rebuild_) return;
  audit_->finish(log_end);
  needs_rebuild_ = audit_->flaw().has_value();
}

void IndexDispatcher::flush() {
  if (builder_) builder_->flush();
}

void IndexDispatcher::sync() {
  if (builder_) builder_->sync();
}

}  // namespace mqstore
