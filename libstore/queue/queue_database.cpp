#include "libstore/queue/queue_database.hpp"

#include <algorithm>
#include <array>

#include "formats/failure.hpp"
#include "formats/queue_rows.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/log/commit_log.hpp"

namespace mqstore {

class QueueDatabase::Rows final : public QueueEntries {
 public:
  Rows(std::shared_ptr<const QueueDatabase> database, QueueKey key, const QueueEntry& last)
      : QueueEntries(QueueKind::simple),
        database_(std::move(database)),
        key_(std::move(key)),
        end_(last.next_offset().value),
        min_(last.log_offset < database_->log_start_ ? end_ : find_min()) {
    set_slots(std::max<std::int64_t>(min_ - 1, 0), end_);
  }

  void read(std::int64_t slot, std::span<char> out) const override {
    constexpr std::int64_t kUnit = entry_bytes(QueueKind::simple);
    std::fill(out.begin(), out.end(), '\0');
    const std::int64_t from = std::max(slot, first_slot());
    const std::int64_t until = std::min(slot + std::ssize(out) / kUnit, end_);
    if (from >= until) return;
    const auto put = [&](std::int64_t at, const QueueEntry& entry) {
      encode_queue_entry(&out[(at - slot) * kUnit], QueueKind::simple, entry);
    };
    if (from < min_) put(from, kBlankEntry);
    database_->for_each_entry(key_, {{from}, {until}}, [&](const QueueEntry& entry) {
      put(entry.queue_offset.value, entry);
      return true;
    });
  }

  [[nodiscard]] std::int64_t next_stored_slot(std::int64_t slot) const override {
    if (slot < min_ || slot >= end_) return std::max(slot, first_slot());
    // Callers ask this for one slot after the other.
    const std::lock_guard lock(mutex_);
    if (slot >= run_.min.value && slot < run_.max.value) return slot;
    constexpr std::int64_t kLongestRun = 1024;
    run_ = {{end_}, {end_}};
    database_->for_each_entry(key_, {{slot}, {end_}}, [&](const QueueEntry& entry) {
      if (run_.min == run_.max) run_ = {entry.queue_offset, entry.queue_offset};
      if (entry.queue_offset != run_.max) return false;
      run_.max = entry.next_offset();
      return run_.max - run_.min < kLongestRun;
    });
    return run_.min.value;
  }

 private:
  /// The first stored entry that has not expired. The broker's own "min" row is only a cache.
  [[nodiscard]] std::int64_t find_min() const {
    std::int64_t low = 0, high = end_, min = end_;
    for (std::int64_t probe = 0; low < high; probe = low + (high - low) / 2) {
      std::optional<QueueEntry> found;
      database_->for_each_entry(key_, {{probe}, {high}}, [&](const QueueEntry& entry) {
        found = entry;
        return false;
      });
      if (found && found->log_offset < database_->log_start_) {
        low = found->next_offset().value;
      } else {
        if (found) min = found->queue_offset.value;
        high = probe;
      }
    }
    return min;
  }

  std::shared_ptr<const QueueDatabase> database_;
  QueueKey key_;
  std::int64_t end_, min_;
  mutable std::mutex mutex_;
  mutable QueueRange run_;  ///< Offsets that are all stored.
};

std::shared_ptr<const QueueDatabase> QueueDatabase::of(const Store& store) {
  const Path directory = store.queue_database_directory();
  std::string stamp = directory.native();
  for (const auto& entry : io::list_directory(directory, store.read_errors())) {
    if (entry.is_directory || entry.name == "LOG") continue;
    stamp += fmt::format("/{} {} {}", entry.name, entry.size, entry.modified_ns);
  }
  const LogOffset log_start = CommitLog(store).start();

  static std::mutex opening;
  const std::lock_guard lock(opening);
  auto& known = store.known_queue_database();
  if (known && known->stamp_ == stamp && known->log_start_ == log_start) return known;
  known.reset(new QueueDatabase(store, std::move(stamp), log_start));
  return known;
}

QueueDatabase::QueueDatabase(const Store& store, std::string stamp, LogOffset log_start)
    : directory_(store.queue_database_directory()),
      stamp_(std::move(stamp)),
      warn_(store.options().on_warning),
      exists_(rocks::holds_database(directory_)),
      log_start_(log_start) {
  if (!exists_) return;
  std::unique_ptr<rocks::Database> salvaged;
  noting_damage([&] {
    rows_ = rocks::open_database(directory_, store.read_errors());
    rows_->for_each(queue_rows::kBounds, {}, std::bind_front(&QueueDatabase::add_bound, this));
    if (store.is_live()) return;
    salvaged =
        rocks::find_later_state(*rows_, directory_, store.read_errors(), queue_rows::kBounds);
    has_later_table_ = salvaged != nullptr;
    if (!salvaged || io::is_present(store.abort_path())) return;
    fail(ErrorKind::damaged,
         "the RocksDB database in {} is damaged (its manifest does not name its newest tables)",
         printable(directory_.native()));
  });
  if (!salvaged && !damage_.empty()) {
    salvaged = rocks::salvage_database(directory_, store.read_errors(), queue_rows::kBounds);
  }
  if (salvaged) take_expired_counters(*salvaged);
}

/// The log tells how far every other queue has counted.
void QueueDatabase::take_expired_counters(const rocks::Database& salvaged) {
  auto known = std::exchange(last_entries_, {});
  const LogOffset checkpoint = checkpoint_;
  noting_damage([&] {
    salvaged.for_each(queue_rows::kBounds, {}, std::bind_front(&QueueDatabase::add_bound, this));
  });
  checkpoint_ = checkpoint;
  for (const auto& [key, last] : last_entries_) {
    if (last.log_offset >= log_start_) continue;
    QueueEntry& entry = known.try_emplace(key, last).first->second;
    if (entry.queue_offset < last.queue_offset) entry = last;
  }
  last_entries_ = std::move(known);
}

// A broker trusts a stored min unless its record has expired.
std::vector<QueueKey> QueueDatabase::queues_with_wrong_min() const {
  std::vector<QueueKey> wrong;
  for (const auto& [key, first] : first_entries_) {
    if (first.log_offset < log_start_ || first.queue_offset.value <= 0) continue;
    const auto queue = open(key);
    if (std::min(first.queue_offset, queue->max_offset()) > queue->min_offset(log_start_)) {
      wrong.push_back(key);
    }
  }
  return wrong;
}

void QueueDatabase::add_bound(std::string_view key, std::string_view value) {
  noting_damage([&] {
    auto bound = queue_rows::parse_bound_key(key);
    if (!bound) refuse_row();
    const bool is_checkpoint = bound->queue.topic == queue_rows::kCheckpointTopic;
    if (value.size() < (is_checkpoint ? sizeof(LogOffset) : queue_rows::kBoundBytes)) refuse_row();
    const LogOffset at{load_be<std::int64_t>(value.data())};
    if (is_checkpoint) {
      checkpoint_ = std::max(at, LogOffset{});
      return;
    }
    const QueueOffset offset{load_be<std::int64_t>(&value[sizeof at])};
    if (bound->is_max && (offset.value < -1 || offset.value >= kMaxQueueOffset)) refuse_row();
    (bound->is_max ? last_entries_ : first_entries_)[std::move(bound->queue)] = {
        .log_offset = at, .queue_offset = offset};
  });
}

void QueueDatabase::refuse_row() const {
  fail(ErrorKind::damaged,
       "the RocksDB database in {} is damaged (a row does not belong to a queue)",
       printable(directory_.native()));
}

void QueueDatabase::noting_damage(const std::function<void()>& read) const {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    const std::lock_guard lock(mutex_);
    if (!damage_.empty()) return;
    damage_ = error.what();
    if (warn_) warn_(damage_);
  }
}

std::string QueueDatabase::damage() const {
  const std::lock_guard lock(mutex_);
  return damage_;
}

void QueueDatabase::check() const {
  if (rows_) noting_damage([this] { rows_->check(); });
}

std::shared_ptr<const QueueEntries> QueueDatabase::open(const QueueKey& key) const {
  const auto found = last_entries_.find(key);
  return std::make_shared<Rows>(
      shared_from_this(), key,
      found == last_entries_.end() ? QueueEntry{.queue_offset = {-1}} : found->second);
}

void QueueDatabase::for_each_entry(QueueRef queue, QueueRange offsets,
                                   const std::function<bool(const QueueEntry&)>& visit) const {
  if (!rows_ || offsets.min >= offsets.max) return;
  noting_damage([&] {
    const std::string prefix = queue_rows::queue_prefix(queue.topic, queue.queue_id);
    const std::string end = queue_rows::entry_key(prefix, offsets.max.value);
    const auto cursor = rows_->cursor(queue_rows::kEntries);
    for (bool more = cursor->seek(queue_rows::entry_key(prefix, offsets.min.value));
         more && cursor->key() < end; more = cursor->next()) {
      const std::string_view key = cursor->key(), value = cursor->value();
      if (key.size() != end.size() || value.size() < queue_rows::kEntryBytes) refuse_row();
      QueueEntry entry = decode_queue_entry(value.data(), QueueKind::simple,
                                            load_be<std::int64_t>(&key[prefix.size()]));
      entry.store_timestamp = load_be<Timestamp>(&value[queue_layout::kStoreTimeAt]);
      if (!visit(entry) || entry.next_offset() == offsets.max) return;
    }
  });
}

void require_readable_queues(const Store& store) {
  if (store.has_queue_database()) std::ignore = QueueDatabase::of(store);
}

std::string why_queues_are_unreadable(const Store& store) {
  try {
    require_readable_queues(store);
    return {};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    return error.what();
  }
}

std::vector<std::string> QueueDatabaseWriter::families() {
  return {std::string(queue_rows::kBounds)};
}

void QueueDatabaseWriter::put(QueueRef queue, const QueueEntry& entry) {
  constexpr std::int64_t kMostUncommitted = 16'384;
  std::array<char, queue_rows::kEntryBytes> value{};
  encode_queue_entry(value.data(), QueueKind::simple, entry);
  store_be(&value[queue_layout::kStoreTimeAt], entry.store_timestamp);
  // Not between the entries of one record, since the checkpoint would cover them all.
  const LogOffset end = std::min(entry.log_offset, kNoLimit - entry.size) + entry.size;
  if (uncommitted_ >= kMostUncommitted && end != checkpoint_) commit();
  rows_->put(queue_rows::kEntries,
             queue_rows::entry_key(queue_rows::queue_prefix(queue.topic, queue.queue_id),
                                   entry.queue_offset.value),
             {value.data(), value.size()});
  const auto known = new_ends_.find(queue);
  (known == new_ends_.end() ? new_ends_[queue.key()] : known->second) = entry;
  checkpoint_ = std::max(checkpoint_, end);
  ++uncommitted_;
}

void QueueDatabaseWriter::keep_counter(QueueRef queue, QueueOffset next, LogOffset log_start) {
  if (next.value <= 0) return;
  using namespace queue_rows;
  rows_->put(kBounds, bound_key(queue.topic, queue.queue_id, kMax), bound_value({}, next - 1));
  rows_->put(kBounds, bound_key(queue.topic, queue.queue_id, kMin), bound_value(log_start, next));
  ++uncommitted_;
}

void QueueDatabaseWriter::commit() {
  using namespace queue_rows;
  if (std::exchange(uncommitted_, 0) == 0) return;
  for (const auto& [queue, last] : new_ends_) {
    rows_->put(kBounds, bound_key(queue.topic, queue.queue_id, kMax),
               bound_value(last.log_offset, last.queue_offset));
  }
  new_ends_.clear();
  std::string value;
  append_be(value, std::min(checkpoint_, limit_).value);
  rows_->put(kBounds, bound_key(kCheckpointTopic, 0, kMax), value);
  rows_->commit();
}

void QueueDatabaseWriter::finish() {
  commit();
  rows_->finish();
  rows_.reset();
}

}  // namespace mqstore
