#include "formats/property_list.hpp"

#include <utility>

#include "formats/failure.hpp"

namespace mqstore {

void PropertyList::refuse_more() {
  fail(ErrorKind::bad_input, "the properties take more than the limit of {} bytes",
       kMaxPropertiesBytes);
}

std::string_view PropertyList::get(std::string_view name) const {
  for (const Pair& pair : pairs_) {
    if (pair.name == name) return pair.value;
  }
  return {};
}

std::string_view PropertyList::encode() {
  std::size_t size = 0;
  for (const auto& [name, value] : pairs_) {
    // RocketMQ reads an empty value as no property at all.
    if (value.empty() || depends_on_position(name)) continue;
    const std::size_t at = std::exchange(size, size + encoded_property_size(name, value));
    if (size > encoded_.size()) encoded_.resize(size);
    put_property(&encoded_[at], name, value);
  }
  return {encoded_.data(), size};
}

}  // namespace mqstore
