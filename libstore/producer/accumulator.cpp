#include "libstore/producer/accumulator.hpp"

namespace mqstore::producer {

void Accumulator::add(Shipment shipment) {
  if (!options_.enabled) return sink_(std::move(shipment));
  const Parcel& single = shipment.parcel;
  const Address address = address_of(single);
  if (!single.may_join_batch || single.oneway || single.body.size() >= options_.max_bytes) {
    release(address);
    return sink_(std::move(shipment));
  }
  if (const auto open = open_.find(address);
      open != open_.end() && !fits(open->second.shipment.parcel, single)) {
    release(address);
  }
  Batch& batch = open_[address];
  if (batch.members.empty()) {
    batch.shipment = {single.start_batch(), shipment.route, shipment.spent};
    batch.deadline = network_.after(options_.max_delay, [this, address] { release(address); });
  }
  batch.shipment.parcel.add_member({single.flag, single.body, single.properties});
  batch.members.push_back(std::move(shipment.done));
  if (batch.members.size() >= options_.max_messages) release(address);
}

void Accumulator::flush() {
  while (!open_.empty()) release(Address(open_.begin()->first));
}

bool Accumulator::fits(const Parcel& batch, const Parcel& single) const {
  return batch.sys_flag == single.sys_flag && batch.reconsume_times == single.reconsume_times &&
         batch.wait_for_store == single.wait_for_store &&
         batch.stored_bytes_with({0, single.body, single.properties}) <= options_.max_bytes;
}

void Accumulator::release(const Address& address) {
  const auto node = open_.extract(address);
  if (node.empty()) return;
  Batch& batch = node.mapped();
  batch.shipment.done = [members = std::move(batch.members)](SendResult result) {
    std::vector<SendResult> results = split_result(std::move(result), members.size());
    for (std::size_t i = 0; i < members.size(); ++i) members[i](std::move(results[i]));
  };
  sink_(std::move(batch.shipment));
}

}  // namespace mqstore::producer
