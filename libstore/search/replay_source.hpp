#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "libstore/search/match.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"

namespace mqstore {

/// What the store's broker had for a topic.
struct SourceTopic {
  std::int32_t queues = 0;  ///< 0 if the store does not say.
  bool is_ordered = false;
  /// Those of message.type, cleanup.policy and queue.type that it has.
  std::map<std::string, std::string, std::less<>> attributes;
};

/// What the store's broker had for a consumer group.
struct SourceGroup {
  std::map<QueueKey, QueueOffset> offsets;
  std::set<std::string> topics;  ///< Those that its backlog comes from.
  std::string settings;          ///< A JSON object: how it consumes and retries.
};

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
  /// The groups' retries that this selection leaves out because they are still delayed. Returns
  /// their number; `visit` may be empty.
  virtual std::int64_t read_waiting_retries(const Visit& visit) = 0;
  [[nodiscard]] virtual SourceTopic topic(const std::string& name) = 0;
  [[nodiscard]] virtual SourceGroup group(const std::string& name) = 0;
  /// The groups that have popped messages of which the broker has not yet decided whether to retry.
  [[nodiscard]] virtual std::set<std::string> groups_with_open_pops() = 0;
  /// Empty if the store knows the topic; otherwise a sentence with the nearest names.
  [[nodiscard]] virtual std::string check_topic(std::string_view topic) const = 0;
};

}  // namespace mqstore
