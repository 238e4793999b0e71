#include "mqstore/reader.hpp"

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/consume/recovered_queue.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/search/search.hpp"
#include "libstore/search/stored_message.hpp"

namespace mqstore {
namespace {

std::function<bool(const Match&)> as_messages(const Reader::Visit& visit) {
  return [&visit](const Match& match) {
    return visit({to_message(match.record(), match.body()),
                  match.pending() ? match.pending()->due : std::nullopt});
  };
}

}  // namespace

struct Reader::State {
  State(const Path& path, const StoreOptions& options) : store(path, options), log(store) {}

  Store store;
  CommitLog log;
};

Reader::Reader(const std::filesystem::path& store, const StoreOptions& options)
    : state_(std::make_unique<State>(store, options)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::vector<QueueKey> Reader::queues() const { return QueueCatalog(state_->store).queues(); }

QueueRange Reader::range(const QueueKey& queue) const {
  return RecoveredQueue(state_->log, queue).range();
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
  return RecoveredQueue(state_->log, queue).pull(offset, max_messages);
}

QueueOffset Reader::offset_at_time(const QueueKey& queue, Timestamp time) const {
  return RecoveredQueue(state_->log, queue).offset_at_time(time);
}

std::optional<QueueOffset> Reader::committed_offset(std::string_view group,
                                                    const QueueKey& queue) const {
  return ConsumerOffsets(state_->store).find(group, queue);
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
