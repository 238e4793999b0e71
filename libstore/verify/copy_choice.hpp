#pragma once

#include "libstore/verify/record_evidence.hpp"

namespace mqstore {

/// Chooses among copies of one record that differ where no CRC tells which is right. Records come
/// in log order. `evidence` must outlive it.
class CopyChoice {
 public:
  struct Candidate {
    RecordCopy copy;
    const HealSource* source = nullptr;  ///< Null for the store's own.
    RecordFit fit;
  };

  CopyChoice(const Survey& survey, RecordEvidence& evidence)
      : survey_(survey), evidence_(evidence) {}

  /// The next record follows the one that the store has before `at`.
  void start_at(LogOffset at);
  /// Null if the evidence rules them all out. Of those that it speaks for equally, the first.
  [[nodiscard]] const Candidate* choose(std::span<const Candidate> candidates);
  /// A copy with other bytes that was as good as the one last chosen, or null.
  [[nodiscard]] const Candidate* rival() const { return rival_; }
  /// The next record follows this one, after any empty entries.
  void note_taken(const RecordCopy& copy);

 private:
  /// The fields that mostly stay the same from one record to the next, or rise.
  struct Neighbour {
    explicit Neighbour(const RecordCopy& copy);

    LogOffset end;
    Timestamp time;
    std::int64_t index, term;
    std::string born_host, store_host;
    std::array<std::int64_t, 4> numbers;
  };

  [[nodiscard]] std::optional<Neighbour> next_of(const Candidate& candidate) const;
  [[nodiscard]] bool breaks_dledger_order(const Candidate& candidate) const;
  [[nodiscard]] int count_flaws(const Candidate& candidate);
  [[nodiscard]] int count_unusual(const Candidate& candidate) const;

  const Survey& survey_;
  RecordEvidence& evidence_;
  const Candidate* rival_ = nullptr;
  std::optional<Neighbour> previous_;
  QueueMap<QueueOffset> last_offsets_;
};

}  // namespace mqstore
