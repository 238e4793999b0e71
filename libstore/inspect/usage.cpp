#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "formats/host.hpp"
#include "formats/properties.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/search/search.hpp"
#include "mqstore/summary.hpp"

namespace mqstore {
namespace {

using By = UsageQuery::By;

constexpr std::size_t kMostNames = 100'000, kMostNameBytes = 16 * kMiB, kPortBytes = 4;
/// Every zone's hours begin on a multiple of this.
constexpr Timestamp kQuarterHour = 15 * 60'000;

// The threads of the scan write | record size (4) | key length (4) | key | for each record. A key
// is raw bytes, and becomes a name only once, at the end.
void write_key(By by, const RecordView& record, Buffer& out) {
  store_be(out.extend(sizeof(std::int32_t)), record.size());
  const std::size_t length_at = out.size();
  const std::size_t key_at = length_at + sizeof(std::int32_t);
  store_be<std::int32_t>(out.extend(sizeof(std::int32_t)), 0);
  if (by == By::queue) store_be(out.extend(sizeof(std::int32_t)), record.queue_id());
  if (by == By::topic || by == By::queue) out.append(record.topic());
  if (by == By::tag) out.append(find_property(record.properties(), property::kTags));
  if (by == By::producer)
    out.append(record.born_host().substr(0, record.born_host().size() - kPortBytes));
  if (by == By::hour)
    store_be(out.extend(sizeof(Timestamp)), record.store_timestamp() / kQuarterHour);
  store_be(out.data() + length_at, static_cast<std::int32_t>(out.size() - key_at));
}

std::string name_of(By by, const std::string& key) {
  if (by == By::queue) {
    return fmt::format("{}/{}", key.substr(sizeof(std::int32_t)),
                       load_be<std::int32_t>(key.data()));
  }
  if (by == By::producer) {
    const std::string host = Host::from_stored(key + std::string(kPortBytes, '\0')).text();
    return host.substr(0, host.rfind(':'));
  }
  if (by != By::hour) return key;
  return runtime::local_time(load_be<Timestamp>(key.data()) * kQuarterHour, "%F %H:00");
}

using Shares = std::map<std::string, Usage::Share, std::less<>>;

void tally(std::string_view written, Shares& by_key, std::size_t& key_bytes, Usage::Share& rest) {
  constexpr std::size_t kHeadBytes = 2 * sizeof(std::int32_t);
  while (!written.empty()) {
    const auto size = load_be<std::int32_t>(written.data());
    const auto key =
        written.substr(kHeadBytes, load_be<std::int32_t>(written.data() + sizeof size));
    written.remove_prefix(kHeadBytes + key.size());
    auto found = by_key.find(key);
    if (found == by_key.end() && by_key.size() < kMostNames && key_bytes < kMostNameBytes) {
      key_bytes += key.size();
      found = by_key.try_emplace(std::string(key)).first;
    }
    Usage::Share& share = found == by_key.end() ? rest : found->second;
    ++share.messages;
    share.bytes += size;
  }
}

std::vector<Usage::Share> named(By by, const Shares& by_key) {
  Shares by_name;
  for (const auto& [key, share] : by_key) {
    Usage::Share& sum = by_name[name_of(by, key)];
    sum.messages += share.messages;
    sum.bytes += share.bytes;
  }
  std::vector<Usage::Share> shares;
  for (const auto& [name, sum] : by_name) shares.push_back({name, sum.messages, sum.bytes});
  if (by != By::hour) {
    std::stable_sort(shares.begin(), shares.end(),
                     [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  }
  return shares;
}

}  // namespace

Usage measure_usage(const std::filesystem::path& store, const UsageQuery& query,
                    const StoreOptions& options) {
  const Store opened(store, options);
  const CommitLog log(opened);
  Usage usage;
  Shares by_key;
  std::size_t key_bytes = 0;
  const SelectionSummary summary =
      Search(log, {.topic = query.topic, .begin = query.begin, .end = query.end})
          .run({[by = query.by](const Match& match, Buffer& out) {
                  write_key(by, match.record(), out);
                },
                [&](std::string_view written) {
                  tally(written, by_key, key_bytes, usage.rest);
                  return true;
                }});
  if (by_key.empty() && !query.topic.empty()) warn_if_unknown_topic(opened, query.topic);
  usage.shares = named(query.by, by_key);
  usage.damaged_places = summary.damaged_places;
  return usage;
}

}  // namespace mqstore
