#pragma once

#include <map>
#include <set>
#include <vector>

#include "libstore/reconcile/header_check.hpp"
#include "libstore/reconcile/queue_outline.hpp"

namespace mqstore {

[[nodiscard]] std::set<LogOffset> records_of(std::span<const StrayEntry> entries);

/// What the model's own pass shows of wrong headers. Most stores, damaged or not, have no sign, and
/// are spared the further pass.
struct HeaderSigns {
  HeaderSigns(const HeaderEvidence& evidence, RecordReader& records);

  [[nodiscard]] bool any() const { return has_odd_record || !stray_entries.empty(); }

  bool has_odd_record = false;
  std::vector<StrayEntry> stray_entries;
  std::map<std::size_t, QueueOutline::Doubt> doubts;  ///< By the queue's number in the model.
};

/// In how many bits two names of one length differ, or nothing if one fault cannot do that.
[[nodiscard]] std::optional<int> bits_between(std::string_view name, std::string_view other);

}  // namespace mqstore
