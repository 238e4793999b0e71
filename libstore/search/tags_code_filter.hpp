#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "formats/filter/tag_filter.hpp"
#include "formats/queue_entry.hpp"
#include "libstore/log/record_reader.hpp"

namespace mqstore {

/// Tells from a queue entry's tags code that its record need not be read. No checksum covers that
/// code, so it rules a record out only if records of the topic have confirmed it as the hash of
/// another tag, and if damage to a wanted code is unlikely to give it. For one thread.
class TagsCodeFilter {
 public:
  /// The arguments must outlive it.
  TagsCodeFilter(const CommitLog& log, const TagFilter& tags) : records_(log), tags_(tags) {}

  [[nodiscard]] bool may_match(std::string_view topic, const QueueEntry& entry);

 private:
  /// For each tags code, how many records have confirmed it.
  using Confirmations = std::unordered_map<std::int64_t, int>;

  RecordReader records_;
  const TagFilter& tags_;
  std::map<std::string, Confirmations, std::less<>> topics_;
  std::int64_t records_read_ = 0;
  bool has_wrong_code_ = false;
};

}  // namespace mqstore
