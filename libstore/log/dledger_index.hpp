#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/dledger.hpp"
#include "libstore/io/file_chain.hpp"

namespace mqstore {

/// What an entry's header says of it, and its unit in the index says again.
struct DledgerUnit {
  LogOffset at;
  std::int32_t size = 0;
  std::int64_t number = 0, term = 0;

  /// Of the entry at the start of `rest`; nothing unless its header is sound and names `position`.
  [[nodiscard]] static std::optional<DledgerUnit> of_entry(std::string_view rest,
                                                           LogOffset position);
  /// As the index holds it.
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] LogOffset end() const { return at + size; }

  friend bool operator==(const DledgerUnit&, const DledgerUnit&) = default;
};

/// DLedger's own index, which leads from an entry's number to its place in the log. Never writes.
class DledgerIndex {
 public:
  /// A broker has no setting for it.
  static constexpr std::int64_t kFileBytes = 5 * kMiB * dledger::kUnitBytes;

  DledgerIndex(const io::Path& dledger_directory, io::ReadErrors* errors)
      : files_({dledger_directory / "index"}, kFileBytes, dledger::kUnitBytes, errors, kFileBytes) {
  }

  [[nodiscard]] const io::FileChain& files() const { return files_; }
  /// Nothing if that place is unwritten, or holds no unit of this number. Quick in log order.
  [[nodiscard]] std::optional<DledgerUnit> unit(std::int64_t number);
  [[nodiscard]] bool agrees_with(const DledgerUnit& entry) { return unit(entry.number) == entry; }

 private:
  io::FileChain files_;
  std::string block_;
  std::int64_t block_start_ = 0;
};

}  // namespace mqstore
