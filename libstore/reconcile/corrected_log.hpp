#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "libstore/log/scanner.hpp"

// No CRC covers a record's header, topic or properties. Where the rest of the store shows them to
// be wrong, checking and rebuilding read the log as it will be once they are put right.
namespace mqstore {

/// The fields of a record that say where it belongs.
struct QueueFields {
  QueueKey queue;
  QueueOffset offset;
  std::int32_t sys_flag = 0;

  [[nodiscard]] static QueueFields of(const RecordView& record);
};

struct Correction {
  enum class Kind {
    rewrite,          ///< It gets `right`, whose topic is as long as that of `found`.
    treat_as_damage,  ///< It counts as damage.
    set_aside,        ///< It stays as it is.
  };
  struct Place {
    QueueKey queue;
    QueueOffset offset;
  };
  Kind kind = Kind::rewrite;
  QueueFields found, right;
  /// Places that its header or properties name, but that are in doubt. It gets no entry there.
  std::vector<Place> left_out_of;
};

using Corrections = std::map<LogOffset, Correction>;

/// The record's bytes with other fields.
[[nodiscard]] std::string with_fields(const RecordView& record, const QueueFields& fields);

/// Whether a broker throws on one of the numbers among the properties, and so ends the log here.
[[nodiscard]] bool has_unreadable_number(const RecordView& record);

/// A Scanner that applies corrections, and that takes for damage what a broker cannot read.
class CorrectedScanner {
 public:
  CorrectedScanner(Scanner& scanner, const Corrections& corrections)
      : scanner_(scanner),
        corrections_(corrections),
        upcoming_(corrections.lower_bound(scanner.position())) {}

  [[nodiscard]] Scanner::Step next();
  [[nodiscard]] const RecordView& record() const { return *record_; }
  [[nodiscard]] const Damage& damage() const { return damage_; }
  [[nodiscard]] std::span<const Correction::Place> left_out_of() const { return left_out_of_; }

 private:
  Scanner::Step treat_as_damage(Defect cause);

  Scanner& scanner_;
  const Corrections& corrections_;
  Corrections::const_iterator upcoming_;
  const RecordView* record_ = nullptr;
  std::string patched_bytes_;
  RecordView patched_;
  Damage damage_;
  std::span<const Correction::Place> left_out_of_;
};

}  // namespace mqstore
