#include "libstore/trace/lookalikes.hpp"

#include "formats/invariant.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "libstore/search/matcher.hpp"

namespace mqstore {

Lookalike::Lookalike(const RecordView& record)
    : at(record.log_offset()),
      born(record.born_timestamp()),
      topic(find_property(record.properties(), property::kRetryTopic)),
      origin(offset_in_id(find_property(record.properties(), property::kOriginId))) {
  const std::string_view real_topic = find_property(record.properties(), property::kRealTopic);
  const std::string_view bound_for = destination_of(record.topic(), record.properties());
  is_retry = is_retry_topic(bound_for);
  // The half message of a commit may lie at log offset 0.
  may_be_copy = is_retry || !real_topic.empty() || record.prepared_offset() != 0 ||
                (record.sys_flag() & sys_flag::kCommit) != 0;
  if (topic.empty() || !is_retry) topic = bound_for;
}

// A pop consumer's retry topic ends in the name of the first topic.
bool Lookalike::may_follow(const Lookalike& earlier) const {
  const bool is_same_topic =
      topic == earlier.topic ||
      (is_retry_topic(topic) && (is_retry_topic(earlier.topic) || topic.ends_with(earlier.topic)));
  return is_same_topic && (!origin || !earlier.origin || origin == earlier.origin);
}

std::vector<LookalikeSet> find_firsts(std::span<const Lookalike> all) {
  assert_that(all.size() <= kMostLookalikes, "the caller limits the number of equal records");
  std::vector<LookalikeSet> firsts(all.size());
  std::size_t newest_first = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Lookalike& one = all[i];
    const auto take = [&](const auto& is_source) {
      if (!one.may_be_copy || firsts[i].any()) return;
      for (std::size_t earlier = 0; earlier < i; ++earlier) {
        if (is_source(all[earlier])) firsts[i] |= firsts[earlier];
      }
    };
    take([&](const Lookalike& earlier) { return earlier.at == one.origin; });
    take([&](const Lookalike& earlier) {
      return earlier.born == one.born && one.may_follow(earlier);
    });
    // A client that sends a retry by itself gives it a new born time.
    take([&](const Lookalike& earlier) { return one.is_retry && one.may_follow(earlier); });
    if (firsts[i].any()) continue;
    // Equal members of one inner batch count as one message.
    if (all[newest_first].at != one.at) newest_first = i;
    firsts[i].set(newest_first);
  }
  return firsts;
}

}  // namespace mqstore
