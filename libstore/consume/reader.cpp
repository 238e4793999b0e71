#include "mqstore/reader.hpp"

#include "formats/failure.hpp"
#include "libstore/config/consumer_offsets.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/reconcile/queue_view.hpp"
#include "libstore/search/search.hpp"
#include "libstore/search/stored_message.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kLeastEntriesExamined = 800;  // The broker's.

std::function<bool(const Match&)> as_messages(const Reader::Visit& visit) {
  return [&visit](const Match& match) {
    return visit({to_message(match.record(), match.body()),
                  match.pending() ? match.pending()->due : std::nullopt});
  };
}

/// A body that cannot be decompressed comes as stored, with a warning.
StoredMessage decode(const RecordView& record, const Store& store) {
  std::string scratch;
  const std::optional<Pending> none;
  const Match match(record, none, scratch);
  StoredMessage message = to_message(record, match.body());
  if (!match.body_problem().empty()) store.warn(describe_bad_body(record, match.body_problem()));
  return message;
}

/// The answer for an offset that cannot be pulled from, in the broker's order of tests.
std::optional<PullResult> refusal(const QueueView& queue, const CommitLog& log,
                                  QueueOffset offset) {
  const QueueRange range = queue.range();
  const auto answer = [&](PullStatus status, QueueOffset next) {
    return PullResult{status, next, range};
  };
  const QueueEntries* stored = queue.stored();
  const std::int64_t slot = stored != nullptr ? stored->slot_of(offset) : 0;
  if (stored != nullptr && offset >= range.min && slot < stored->end_slot()) {
    const QueueEntry entry = stored->entry(slot);
    if (const std::int64_t present = stored->next_stored_slot(slot); present != slot) {
      return answer(PullStatus::offset_found_null, stored->offset_of(present));
    }
    if (entry.is_written() && log.segment_at_or_after(entry.log_offset) == nullptr) {
      return answer(PullStatus::message_was_removing, entry.next_offset());
    }
  }
  if (range.max.value == 0) return answer(PullStatus::no_message_in_queue, {});
  if (offset < range.min) return answer(PullStatus::offset_too_small, range.min);
  if (offset == range.max) return answer(PullStatus::offset_overflow_one, offset);
  if (offset > range.max) return answer(PullStatus::offset_overflow_badly, range.max);
  return std::nullopt;
}

/// Changes whenever a broker or a writer has worked on the log or the topics.
std::vector<std::int64_t> stamp_of(const CommitLog& log) {
  const Store& store = log.store();
  std::vector<std::int64_t> stamp{log.start().value, log.end_of_content().value};
  for (const Segment& segment : log.segments()) stamp.push_back(segment.modified_ns);
  for (const Path& path : {store.abort_path(), store.checkpoint_path(), store.own_path("repair"),
                           table_path(store, kTopicsFile)}) {
    stamp.push_back(io::status_of(path).value_or(io::FileStatus{}).modified_ns);
  }
  return stamp;
}

}  // namespace

struct Reader::State {
  State(const Path& path, const StoreOptions& options) : store(path, options), log(store) {}

  /// The views of a stopped store are built once. The queues of a live one are taken as they are.
  const QueueViews& views_with(const QueueKey& key) {
    const QueueCatalog catalog(store);
    if (store.is_live()) {
      stamp.clear();
      return views.emplace(store, Reconciliation::Options{.only_entries_of = key});
    }
    log.refresh();
    std::vector<std::int64_t> now = stamp_of(log);
    if (views && now == stamp && has_same_files(*views, key, catalog)) return *views;
    stamp = std::move(now);
    return views.emplace(store, Reconciliation::Options{Reconciliation::Reading::samples});
  }

  static bool has_same_files(const QueueViews& views, const QueueKey& key,
                             const QueueCatalog& catalog) {
    if (catalog.database() != nullptr)
      return catalog.database() == views.source().catalog.value().database();
    const ConsumeQueue now = views.source().catalog.value().open(key);
    const auto* then = dynamic_cast<const ConsumeQueue*>(views[key].stored());
    if (then == nullptr) return now.files().members().empty();
    return now.end_slot() == then->end_slot() &&
           now.files().members().size() == then->files().members().size();
  }

  Store store;
  CommitLog log;
  std::optional<QueueViews> views;
  std::vector<std::int64_t> stamp;
};

Reader::Reader(const std::filesystem::path& store, const StoreOptions& options)
    : state_(std::make_unique<State>(store, options)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::vector<QueueKey> Reader::queues() const { return QueueCatalog(state_->store).queues(); }

QueueRange Reader::range(const QueueKey& queue) const {
  return state_->views_with(queue)[queue].range();
}

std::optional<StoredMessage> Reader::read_at(LogOffset offset) const {
  state_->log.refresh();
  RecordReader records(state_->log);
  const RecordView* record = records.at(offset);
  if (record == nullptr) return std::nullopt;
  StoredMessage message = to_message(*record);
  records.confirm();
  return message;
}

PullResult Reader::pull(const QueueKey& queue, QueueOffset offset, std::size_t max_messages) const {
  const QueueViews& views = state_->views_with(queue);
  const QueueView view = views[queue];
  if (const auto refused = refusal(view, views.log(), offset)) return *refused;

  PullResult result{PullStatus::no_matched_message, offset, view.range()};
  RecordReader records(views.log());
  std::size_t examined = 0;
  bool has_stopped = false;
  view.for_each_entry(offset, [&](const QueueEntry& entry) {
    has_stopped = result.messages.size() == max_messages ||
                  examined++ == std::max(kLeastEntriesExamined, max_messages);
    if (has_stopped) return false;
    if (const RecordView* record = records.at(entry.log_offset)) {
      result.messages.push_back(decode(*record, state_->store));
    } else if (records.defect() == Defect::missing_segment) {
      result.status = PullStatus::message_was_removing;
    } else if (result.messages.empty()) {
      fail(ErrorKind::damaged,
           "queue offset {} points to {}, at log offset {}; run 'mqstore verify'",
           entry.queue_offset.value, describe(records.defect()), entry.log_offset.value);
    } else {
      has_stopped = true;
      return false;
    }
    result.next_offset = entry.next_offset();
    return true;
  });
  records.confirm();
  if (!has_stopped) result.next_offset = result.range.max;
  if (!result.messages.empty()) result.status = PullStatus::found;
  return result;
}

QueueOffset Reader::offset_at_time(const QueueKey& queue, Timestamp time) const {
  return state_->views_with(queue)[queue].offset_at_time(time);
}

std::optional<QueueOffset> Reader::committed_offset(std::string_view group,
                                                    const QueueKey& queue) const {
  return ConsumerOffsets(state_->store, {std::string(group)}).find(group, queue);
}

SelectionSummary Reader::select(const Selection& selection, const Visit& visit) const {
  state_->log.refresh();
  return Search(state_->log, selection).for_each(as_messages(visit));
}

SelectionSummary Reader::follow(const Selection& selection, const Visit& visit,
                                const std::function<bool()>& keep_waiting) const {
  state_->log.refresh();
  Search search(state_->log, selection);
  return search.follow(state_->log, search.one_by_one(as_messages(visit)), keep_waiting);
}

}  // namespace mqstore
