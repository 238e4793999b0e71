#include "formats/erased_record.hpp"
#include "formats/redaction.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as one record, which is erased and redacted. Its CRCs need not hold.
void test_one(std::string_view input) {
  RecordView record;
  if (record.parse(input) != Defect::none || record.log_offset().value < 0 ||
      record.log_offset().value >= INT64_MAX / 2) {
    return;
  }
  const auto has_its_place = [&](const RecordView& other) {
    return other.topic() == record.topic() && other.queue_id() == record.queue_id() &&
           other.queue_offset() == record.queue_offset();
  };
  if (const std::string bytes = stand_in_for_erased(record); !bytes.empty()) {
    RecordView stand_in;
    require(stand_in.parse(bytes) == Defect::none && stand_in.size() == record.size(),
            "a stand-in fills the place of its record");
    require(has_its_place(stand_in), "and keeps its queue offset");
  }
  Redactor redactor({1, 2});
  require(has_its_place(redactor.redact(record)), "a redacted record keeps its queue offset");
}

}  // namespace mqstore::fuzz
