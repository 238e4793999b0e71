#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "libstore/write/background_work.hpp"
#include "libstore/write/opening.hpp"
#include "libstore/write/queue_assigner.hpp"
#include "libstore/write/store_creation.hpp"

namespace mqstore {

/// The engine behind Writer and `append`: gives prepared records their place and writes them.
/// Safe to call from several threads.
class Appender {
 public:
  Appender(const Path& store, const WriterOptions& options, const StoreOptions& store_options);

  /// For preparing records for this store.
  [[nodiscard]] const RecordRules& rules() const { return rules_; }

  struct Request {
    /// All in one segment, or none at all.
    bool as_one_batch = false;
    /// Told of a record that its topic cannot take; returns whether to go on with the next. If
    /// unset, the error is thrown.
    std::function<bool(std::size_t item, const Error& error)> on_refused;
    /// Told of each record, in order, once it is written. The view lasts for the call.
    std::function<void(const RecordView& record)> on_stored;
  };
  /// Returns where the log then ends. Nothing may be acknowledged before commit() of that.
  [[nodiscard]] LogOffset append(const PreparedRecords& records, const Request& request);
  /// In sync mode, waits until the log is on disk up to `end`. Others may append meanwhile.
  void commit(LogOffset end);

  /// Throws bad_input if the topic is listed with another type than the options name.
  void check_topic_type(std::string_view topic);
  /// Durably lists the topic, unless it is listed.
  void create_topic(std::string_view topic);

  enum class IfUnused { keep, remove };

  void flush();
  /// May be called again. After a failed write, the store is left as after a crash. `if_unused` is
  /// for a store that this has created and put nothing in.
  void close(IfUnused if_unused = IfUnused::keep);

  /// What is in the log so far, even after a failure.
  [[nodiscard]] std::int64_t records_written() const { return records_written_; }
  [[nodiscard]] std::int64_t bytes_written() const { return bytes_written_; }

 private:
  void require_working() const;
  void choose_queues(const PreparedRecords& records, const Request& request);
  void write(const PreparedRecords& records, const Request& request);
  void stage(std::string_view record, const PreparedRecords::Item& item, const RecordPlace& place);
  std::string_view with_position(std::string_view record, const PreparedRecords::Item& item,
                                 const RecordPlace& place, std::int32_t real_queue_id);
  void write_staged(const Request& request);
  void leave_store();

  WriterOptions options_;
  Store store_;
  std::optional<StoreCreation> creation_;  ///< If this has created the store.
  std::unique_ptr<WriteSession> session_;
  StoreEnds ends_;
  LogOffset first_undispatched_;
  RecordRules rules_;
  std::unique_ptr<QueueAssigner> assigner_;
  std::unique_ptr<LogWriter> log_;
  std::unique_ptr<BackgroundWork> background_;

  std::mutex mutex_;
  std::vector<QueueAssigner::Choice> choices_;
  AppendHints hints_given_;
  Buffer staged_, reencoded_;
  std::int64_t staged_records_ = 0, records_written_ = 0, bytes_written_ = 0;
  bool failed_ = false, closed_ = false;
};

}  // namespace mqstore
