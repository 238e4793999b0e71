#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/record.hpp"

namespace mqstore {

/// One of the records that have the same content hash.
struct Lookalike {
  explicit Lookalike(const RecordView& record);

  [[nodiscard]] bool may_follow(const Lookalike& earlier) const;

  LogOffset at;
  Timestamp born;
  std::string topic;  ///< That it was first sent to, as far as the record tells.
  std::optional<LogOffset> origin;
  bool is_retry = false, may_be_copy = false;
};

/// The time to tell equal messages apart grows with the square of their number.
inline constexpr std::size_t kMostLookalikes = 2000;

/// A bit for each record, by its index.
using LookalikeSet = std::bitset<kMostLookalikes>;

/// For each of `all`, the first record of the message that it is a copy of; several where nothing
/// tells which. A producer may send equal messages, and each of them has copies of its own. `all`
/// is in log order, and has at most kMostLookalikes records.
[[nodiscard]] std::vector<LookalikeSet> find_firsts(std::span<const Lookalike> all);

}  // namespace mqstore
