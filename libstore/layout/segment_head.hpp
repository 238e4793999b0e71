#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "formats/queue_entry.hpp"
#include "formats/record.hpp"
#include "formats/text.hpp"
#include "libstore/io/file.hpp"

namespace mqstore {

/// The log offset that a segment's name gives, also if a copy's name goes on after it.
[[nodiscard]] inline std::optional<std::int64_t> start_in_name(std::string_view name) {
  constexpr std::size_t kDigits = 20;
  return name.size() < kDigits ? std::nullopt : parse_decimal(name.substr(0, kDigits));
}

/// What a file's first bytes say of it as a segment, whatever its name.
class SegmentHead {
 public:
  explicit SegmentHead(const io::Path& file, io::ReadErrors* errors = nullptr) {
    if (const auto opened = io::File::open_if_present(file, errors)) opened->read_at(0, bytes_);
  }

  [[nodiscard]] bool starts_with_record() const {
    return has_record_at(0) || has_record_at(dledger::kHeaderBytes);
  }
  /// In a segment, the same bytes hold a size and a magic number, which make a huge log offset.
  [[nodiscard]] bool starts_with_queue_entry() const {
    constexpr std::int64_t kLongLog = std::int64_t{1} << 50;
    const QueueEntry entry = decode_queue_entry(bytes_.data(), QueueKind::simple, 0);
    return !starts_with_record() && entry.is_written() && entry.log_offset.value < kLongLog &&
           entry.size >= static_cast<std::int32_t>(record_layout::kMinBytes);
  }
  [[nodiscard]] bool is_dledger() const {
    return load_be<std::int32_t>(bytes_.data()) == dledger::kMagic && !has_record_at(0);
  }
  [[nodiscard]] std::int64_t start() const {
    return load_be<std::int64_t>(
        &bytes_[is_dledger() ? dledger::kPositionAt : record_layout::kLogOffsetAt]);
  }

 private:
  [[nodiscard]] bool has_record_at(std::size_t at) const {
    return record_layout::is_record_magic(
        load_be<std::uint32_t>(&bytes_[at + record_layout::kMagicAt]));
  }

  std::array<char, dledger::kHeaderBytes + record_layout::kMinBytes> bytes_{};
};

}  // namespace mqstore
