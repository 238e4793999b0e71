#include "formats/trace_record.hpp"

#include <algorithm>

#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The body of a trace record.
void test_one(std::string_view input) {
  std::int64_t entries = 0;
  const std::int64_t left_out = for_each_trace_entry(input, [&](const TraceEntry& entry) {
    ++entries;
    require(!entry.msg_id.empty() && input.find(entry.msg_id) != std::string_view::npos,
            "an entry names a message");
    require(entry.time.has_value() || entry.kind == TraceEntry::Kind::sub_after,
            "only a SubAfter may lack its time");
  });
  require(entries + left_out <= std::count(input.begin(), input.end(), '\x02') + 1,
          "no entry is counted twice");
  if (entries > 0 && left_out == 0 && input.front() != '\x02') {
    require(is_trace_record("any", input), "a body that decodes is recognised");
  }
}

}  // namespace mqstore::fuzz
