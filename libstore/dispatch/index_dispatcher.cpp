#include "libstore/dispatch/index_dispatcher.hpp"

#include <utility>

namespace mqstore {

void IndexDispatcher::dispatch(const DispatchBatch& batch) {
  constexpr std::size_t kPrefetchAhead = 32;
  const auto all = batch.hashes();
  std::size_t prefetched = 0;
  for (const auto& request : batch.index_requests()) {
    if (request.record < records_.from || request.record >= records_.until) continue;
    const auto hashes = batch.hashes_of(request).subspan(std::exchange(keys_present_, 0));
    keys_ += std::ssize(hashes);
    for (; prefetched < std::min(all.size(), request.first_hash + kPrefetchAhead); ++prefetched) {
      builder_.prefetch(all[prefetched]);
    }
    builder_.add(request.record, request.stored, hashes);
  }
}

}  // namespace mqstore
