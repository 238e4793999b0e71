#include <algorithm>
#include <set>

#include "formats/failure.hpp"
#include "formats/topic_names.hpp"
#include "formats/utf8.hpp"
#include "libstore/inspect/group_offsets.hpp"
#include "libstore/search/nearest_names.hpp"
#include "libstore/session/write_session.hpp"

namespace mqstore {
namespace {

using Kind = OffsetEdit::Kind;

bool is_setting(Kind kind) { return kind != Kind::clamp && kind != Kind::merge_max; }

void check_names(const OffsetFilter& filter) {
  if (filter.group.empty() || filter.topic.empty()) {
    fail(ErrorKind::bad_input, "setting offsets needs a group (-g) and a topic (-t)");
  }
}

void check_group_name(const std::string& group) {
  constexpr std::size_t kMaxGroupBytes = 255;
  if (group.size() > kMaxGroupBytes ||
      !std::all_of(group.begin(), group.end(), is_client_character)) {
    fail(ErrorKind::bad_input,
         "no consumer could have the group '{}'; use at most {} of A-Z a-z 0-9 % | _ -",
         printable(group.substr(0, kMaxGroupBytes)), kMaxGroupBytes);
  }
}

class OffsetPlanner {
 public:
  OffsetPlanner(const Store& store, const OffsetEdit& edit)
      : store_(store),
        edit_(edit),
        offsets_(store),
        queues_(store, {Reconciliation::Reading::gaps}) {}

  std::vector<OffsetChange> plan() {
    if (edit_.kind == Kind::clamp) {
      clamp();
    } else if (edit_.kind == Kind::merge_max) {
      merge();
    } else {
      set();
    }
    return std::move(changes_);
  }

 private:
  [[nodiscard]] QueueRange range(const QueueKey& queue) const { return queues_[queue].range(); }

  void add(const std::string& group, const QueueKey& queue, QueueOffset after) {
    changes_.push_back({group, queue, offsets_.find(group, queue), after, range(queue)});
  }

  // A broker reads a negative offset as none, which is no fault.
  void clamp() {
    warn_of_unknown_names(store_, offsets_, edit_.filter);
    for_each_offset(offsets_, edit_.filter, [&](const auto& group, const auto& queue, auto offset) {
      const QueueOffset inside = std::min(std::max(offset, range(queue).min), range(queue).max);
      if (offset.value >= 0 && inside != offset) add(group, queue, inside);
    });
  }

  void merge() {
    const ConsumerOffsets theirs = ConsumerOffsets::of_other_broker(store_, edit_.other_store);
    warn_of_unknown_names(store_, theirs, edit_.filter);
    std::int64_t beyond = 0;
    for_each_offset(theirs, edit_.filter, [&](const auto& group, const auto& queue, auto offset) {
      const QueueOffset reachable = std::min(offset, range(queue).max);
      beyond += reachable < offset ? 1 : 0;
      const auto own = offsets_.find(group, queue);
      if (reachable > own.value_or(QueueOffset{-1})) add(group, queue, reachable);
    });
    if (beyond == 0) return;
    store_.warn(
        fmt::format("offsets past the end of this store's queues are taken only up to that "
                    "end ({} of them): {} has messages that this store lacks",
                    beyond, printable(edit_.other_store.native())));
  }

  void set() {
    const OffsetFilter& filter = edit_.filter;
    if (!offsets_.by_group().contains(filter.group)) {
      check_group_name(filter.group);
      warn_if_unknown_group(store_, offsets_, filter.group);
    }
    for (const std::int32_t id : queue_ids()) {
      const QueueKey queue{filter.topic, id};
      add(filter.group, queue, target(queue));
    }
  }

  [[nodiscard]] std::set<std::int32_t> queue_ids() const {
    const OffsetFilter& filter = edit_.filter;
    std::set<std::int32_t> ids = queues_.queue_ids(filter.topic);
    if (ids.empty()) {
      fail(ErrorKind::bad_input, "{}", no_such_name("topic", filter.topic, known_topics(store_)));
    }
    if (!filter.queue_id) return ids;
    if (!ids.contains(*filter.queue_id)) {
      fail(ErrorKind::bad_input, "topic '{}' has no queue {}; its ids go from {} to {}",
           printable(filter.topic), *filter.queue_id, *ids.begin(), *ids.rbegin());
    }
    return {*filter.queue_id};
  }

  [[nodiscard]] QueueOffset target(const QueueKey& queue) const {
    const auto [min, max] = range(queue);
    if (edit_.kind == Kind::to_min) return min;
    if (edit_.kind == Kind::to_max) return max;
    if (edit_.kind == Kind::to_time) return queues_[queue].offset_at_time(edit_.time);
    if (edit_.offset < min || edit_.offset > max) {
      fail(ErrorKind::bad_input, "offset {} is out of range: queue {} goes from {} to {}",
           edit_.offset.value, describe(queue), min.value, max.value);
    }
    return edit_.offset;
  }

  const Store& store_;
  const OffsetEdit& edit_;
  const ConsumerOffsets offsets_;
  const QueueViews queues_;
  std::vector<OffsetChange> changes_;
};

}  // namespace

std::vector<OffsetChange> edit_offsets(const std::filesystem::path& store, const OffsetEdit& edit,
                                       const StoreOptions& options) {
  if (is_setting(edit.kind)) check_names(edit.filter);
  Store opened(store, options, edit.execute ? Store::Access::write : Store::Access::read);
  opened.require_known_config();
  // Only the queues know how far a fully expired one has counted.
  QueueCatalog(opened).require_sound_database();
  std::optional<WriteSession> session;
  if (edit.execute)
    session.emplace(opened, std::initializer_list<WriteSession::Role>{WriteSession::Role::log})
        .finish_own_interrupted();
  std::vector<OffsetChange> changes = OffsetPlanner(opened, edit).plan();
  if (!session) return changes;
  auto journal = session->write_config(with_offsets(opened, changes), "set consumer offsets");
  // A journal holds the owners and times of files.
  if (journal && opened.is_reproducible()) journal->remove();
  return changes;
}

}  // namespace mqstore
