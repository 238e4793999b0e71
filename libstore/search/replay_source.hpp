#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "libstore/search/match.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

/// The selected messages of a store, with inner batches split, to be read more than once.
///
/// This is all that the producer library uses of the store library's private side. It is exported
/// for that purpose, but not installed: the two libraries must come from one build.
class ReplaySource {
 public:
  /// Called on one thread at a time. False stops the reading.
  using Visit = std::function<bool(const Match&)>;

  [[nodiscard]] MQSTORE_API static std::unique_ptr<ReplaySource> open(
      const std::filesystem::path& store, const Selection& selection, const StoreOptions& options);
  virtual ~ReplaySource() = default;

  /// With `keep_waiting`, it then waits for new messages until that returns false.
  virtual SelectionReport read(const Visit& visit, const std::function<bool()>& keep_waiting) = 0;
  /// How many queues the broker had for a topic; 0 if the store does not say.
  [[nodiscard]] virtual std::int32_t queue_count(std::string_view topic) = 0;
  /// How many of the group's retries this selection leaves out because they are still delayed.
  [[nodiscard]] virtual std::int64_t count_waiting_retries() = 0;
  /// Empty if the store knows the topic; otherwise a sentence with the nearest names.
  [[nodiscard]] virtual std::string check_topic(std::string_view topic) const = 0;
};

}  // namespace mqstore
