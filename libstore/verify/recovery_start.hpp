#pragma once

#include "libstore/config/checkpoint.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/verify/broker_version.hpp"

// Where a broker begins to read its log when it starts, and which records it takes.
//
//   Release      After a clean stop              After a crash
//   to 5.3.1     The third-last segment          The newest that begins 3 s before the checkpoint
//   from 5.3.2   The one where the queues end    The same
//   from 5.4     The same, within commitLogRecoverMaxNum segments of the end
//   from 5.5     The same                        The one of the checkpoint's log offset
namespace mqstore {

/// The settings that change recovery, as one release reads them.
struct RecoverySettings {
  RecoverySettings(const Settings& settings, BrokerVersion release);

  BrokerVersion version;
  bool checks_crc = true;             ///< checkCRCOnRecover
  bool demands_property_crc = false;  ///< forceVerifyPropCRC
  bool duplicates = false;            ///< duplicationEnable
  bool is_index_safe = false;         ///< messageIndexSafe
  bool rechecks_queues = false;       ///< recheckReputOffsetFromCq
  bool checks_own_offset = false;     ///< checkCommitLogOffsetOnRecover
  bool is_accelerated = false;        ///< enableAcceleratedRecovery
  std::size_t most_segments = SIZE_MAX;

  /// The traits of records that it takes for damage.
  [[nodiscard]] std::uint8_t unreadable() const;
  [[nodiscard]] bool lacks_dup_info(const RecordView& record) const;
  /// Parses the record at the start of `rest`. A broker checks less than the scanner: not a
  /// record's own offset, nor how it ends.
  [[nodiscard]] bool accepts(std::string_view rest, RecordView& record) const;
};

class RecoveryStart {
 public:
  /// `loaded` are the segments that the broker loads: one at least. All arguments must outlive it.
  RecoveryStart(const CommitLog& log, std::span<const Segment* const> loaded,
                const RecoverySettings& settings, LogOffset queues_reach);

  /// Where it begins to check the log.
  [[nodiscard]] const Segment& first_checked();
  /// Where it begins to dispatch after a crash; null if it does not.
  [[nodiscard]] const Segment* first_dispatched();
  /// The earlier of the two.
  [[nodiscard]] LogOffset first_read();

 private:
  [[nodiscard]] const Segment& from_end(std::size_t count) const;
  [[nodiscard]] const Segment& search_back(std::size_t most_segments);
  [[nodiscard]] bool is_recovery_point(const Segment& segment);

  RecordReader reader_;
  std::span<const Segment* const> loaded_;
  const RecoverySettings& settings_;
  LogOffset queues_reach_;
  Checkpoint checkpoint_;
  bool has_abort_;
};

}  // namespace mqstore
