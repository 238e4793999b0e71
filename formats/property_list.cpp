#include "formats/property_list.hpp"

#include "formats/failure.hpp"

namespace mqstore {

PropertyList::Pair& PropertyList::pair_named(std::string_view name) {
  constexpr std::size_t kMostPairs = (kMaxPropertiesBytes + 1) / 4;  // Name, value, separators.
  for (Pair& pair : pairs_) {
    if (pair.name.size() == name.size() && (name.empty() || pair.name[0] == name[0]) &&
        pair.name == name)
      return pair;
  }
  if (pairs_.size() == kMostPairs) {
    fail(ErrorKind::bad_input, "the properties take more than the limit of {} bytes",
         kMaxPropertiesBytes);
  }
  Pair& added = pairs_.emplace_back();
  added.name = {name.data(), name.size()};
  return added;
}

std::string_view PropertyList::get(std::string_view name) const {
  for (const Pair& pair : pairs_) {
    if (pair.name == name) return pair.value;
  }
  return {};
}

std::string_view PropertyList::encode() {
  encoded_.clear();
  for (const auto& [name, value] : pairs_) {
    // RocketMQ reads an empty value as no property at all.
    if (!value.empty() && !depends_on_position(name)) append_property(encoded_, name, value);
  }
  return encoded_;
}

}  // namespace mqstore
