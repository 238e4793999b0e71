#include "libstore/producer/accumulator.hpp"

namespace mqstore::producer {

void Accumulator::add(RoutedRequest routed) {
  if (!options_.enabled) return sink_(std::move(routed));
  const SendRequest& single = routed.request;
  const QueueAddress address = address_of(single);
  if (!single.may_join_batch || single.oneway || single.body.size() >= options_.max_bytes) {
    release(address);
    return sink_(std::move(routed));
  }
  if (const auto open = open_.find(address);
      open != open_.end() && !fits(open->second.routed.request, single)) {
    release(address);
  }
  Batch& batch = open_[address];
  if (batch.members.empty()) {
    batch.routed = {single.start_batch(), routed.route, routed.spent};
    batch.deadline = network_.after(options_.max_delay, [this, address] { release(address); });
  }
  batch.routed.request.add_member({single.flag, single.body, single.properties});
  batch.members.push_back(std::move(routed.done));
  if (batch.members.size() >= options_.max_messages) release(address);
}

void Accumulator::flush() {
  while (!open_.empty()) release(QueueAddress(open_.begin()->first));
}

bool Accumulator::fits(const SendRequest& batch, const SendRequest& single) const {
  return batch.sys_flag == single.sys_flag && batch.reconsume_times == single.reconsume_times &&
         batch.wait_for_store == single.wait_for_store &&
         batch.shared_properties == single.shared_properties &&
         batch.stored_bytes_with({0, single.body, single.properties}) <= options_.max_bytes;
}

void Accumulator::release(const QueueAddress& address) {
  const auto node = open_.extract(address);
  if (node.empty()) return;
  Batch& batch = node.mapped();
  batch.routed.done = [members = std::move(batch.members)](SendResult result) {
    std::vector<SendResult> results = split_result(std::move(result), members.size());
    for (std::size_t i = 0; i < members.size(); ++i) members[i](std::move(results[i]));
  };
  sink_(std::move(batch.routed));
}

}  // namespace mqstore::producer
