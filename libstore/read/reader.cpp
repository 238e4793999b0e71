#include "mqstore/reader.hpp"

#include "libstore/config/consumer_offsets.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/queue/queue_catalog.hpp"
#include "libstore/read/queue_reading.hpp"
#include "libstore/read/stored_message.hpp"

namespace mqstore {

struct Reader::State {
  State(const Path& path, const StoreOptions& options) : store(path, options), log(store) {}

  /// Also lists the log again, so that it covers all that the queue points at.
  ConsumeQueue open(const QueueKey& key) {
    ConsumeQueue queue = QueueCatalog(store).open(key);
    log.refresh();
    return queue;
  }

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
  return range_of(state_->open(queue), state_->log);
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
  return mqstore::pull(state_->open(queue), state_->log, offset, max_messages);
}

QueueOffset Reader::offset_at_time(const QueueKey& queue, Timestamp time) const {
  const ConsumeQueue opened = state_->open(queue);
  return opened.offset_of(first_slot_at_time(opened, state_->log, time));
}

std::optional<QueueOffset> Reader::committed_offset(std::string_view group,
                                                    const QueueKey& queue) const {
  return ConsumerOffsets(state_->store).find(group, queue);
}

}  // namespace mqstore
