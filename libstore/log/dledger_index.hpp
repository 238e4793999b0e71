#pragma once

#include <string>
#include <string_view>

#include "formats/dledger.hpp"
#include "libstore/io/file_chain.hpp"

namespace mqstore {

/// DLedger's own index, which leads from an entry's number to its place in the log. Never writes.
class DledgerIndex {
 public:
  /// A broker has no setting for it.
  static constexpr std::int64_t kFileBytes = 5 * kMiB * dledger::kUnitBytes;

  DledgerIndex(const io::Path& dledger_directory, io::ReadErrors* errors)
      : files_({dledger_directory / "index"}, kFileBytes, dledger::kUnitBytes, errors) {}

  [[nodiscard]] const io::FileChain& files() const { return files_; }
  /// Whether the entry, which must have a whole header, has its unit. Quick in log order.
  [[nodiscard]] bool agrees_with(std::string_view entry);

 private:
  io::FileChain files_;
  std::string block_;
  std::int64_t block_start_ = 0;
};

}  // namespace mqstore
