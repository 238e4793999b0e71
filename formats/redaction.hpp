#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "formats/record.hpp"

// Takes what may be private out of a record, and leaves what a broker needs.
//
//   Part                                          Becomes
//   Body; of a batch, each member's               as many 'x', compressed again if it was
//   KEYS, and values of the user's properties     as many 'x'; KEYS keeps its spaces
//   Message and transaction ids                   as many hex digits, the same for the same id
//   Born host and store host                      zeros
//   Topic, tags, times, offsets, property names,
//   the broker's own properties, and the bodies
//   of op records and pop checkpoints             stay
namespace mqstore {

/// For one thread.
class Redactor {
 public:
  /// Whoever knows `secret` can test a guess at an id, so draw it at random and do not keep it.
  explicit Redactor(std::array<std::uint64_t, 2> secret) : secret_(secret) {}

  /// An intact record for the same place, valid until the next call. Its size is the same unless
  /// its body is compressed.
  [[nodiscard]] const RecordView& redact(const RecordView& record);

 private:
  void redact_body(const RecordView& record);
  void redact_batch(std::string& batch) const;
  void redact_properties(std::span<char> encoded) const;
  void replace_id(std::span<char> id) const;

  std::array<std::uint64_t, 2> secret_;
  std::string plain_, body_, properties_, bytes_;
  RecordView redacted_;
};

}  // namespace mqstore
