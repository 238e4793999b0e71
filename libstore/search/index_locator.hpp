#pragma once

#include "libstore/index/key_index.hpp"
#include "libstore/search/locator.hpp"
#include "libstore/search/selected_names.hpp"

namespace mqstore {

/// How much may be read only to check a short cut. A list of messages gets the quick check. A count
/// or "not found" gets the thorough one, because nothing in such an answer shows what it lacks.
enum class Check { quick, thorough };

/// The index files that can be read, were flushed, and whose two ends agree with the log.
struct UsableIndex {
  explicit UsableIndex(const CommitLog& log);

  IndexGeometry geometry;
  std::vector<IndexFile> files;  ///< In log order.
};

/// Finds the keys in these topics, and in others only where it scans.
[[nodiscard]] std::unique_ptr<Locator> index_locator(const CommitLog& log,
                                                     const std::vector<std::string>& topics,
                                                     const NameSet& keys, Check check);

}  // namespace mqstore
