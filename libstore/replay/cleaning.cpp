#include "libstore/replay/cleaning.hpp"

#include <algorithm>
#include <array>

#include "formats/properties.hpp"
#include "formats/sys_flag.hpp"
#include "libstore/producer/parcel.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore::replay {
namespace {

constexpr std::int32_t kMultipleTags = 0x2;

// The copy that a broker delivers after a delay or a commit still holds the properties that asked
// for it, so they go from every record.
constexpr auto kDropped = std::to_array<std::string_view>(
    {// Delays and timers
     "DELAY", "REAL_TOPIC", "REAL_QID", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS",
     "TIMER_OUT_MS", "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_ROLL_TIMES",
     "TIMER_DEL_UNIQKEY", "TIMER_DELAY_LEVEL",
     // Transactions
     "TRAN_MSG", "PGROUP", "__transactionId__", "TRANSACTION_CHECK_TIMES",
     "TRAN_PREPARED_QUEUE_OFFSET", "CHECK_IMMUNITY_TIME_IN_SECONDS",
     // Consumption and its retries
     "RETRY_TOPIC", "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "POP_CK", "1ST_POP_TIME", "MIN_OFFSET",
     "MAX_OFFSET", "CONSUME_START_TIME",
     // How and where it was stored
     "WAIT", "CLUSTER", "MSG_REGION", "TRACE_ON", "DUP_INFO", "INNER_NUM"});

bool is_dropped(std::string_view name) {
  return depends_on_position(name) ||
         std::find(kDropped.begin(), kDropped.end(), name) != kDropped.end();
}

}  // namespace

std::int32_t clean_sys_flag(std::int32_t stored) {
  return stored & (sys_flag::kCompressed | sys_flag::kCodecMask | kMultipleTags);
}

bool clean_properties(std::string_view stored, std::string& out) {
  out.clear();
  bool has_unique_key = false, fits_batch = true;
  for_each_property(stored, [&](std::string_view name, std::string_view value) {
    if (is_dropped(name)) return;
    has_unique_key = has_unique_key || name == property::kUniqueKey;
    fits_batch = fits_batch && name != property::kMultiDispatch;
    out.append(name.data(), value.data() + value.size());  // The pair, as it lies in `stored`.
    out += kValueEnd;
  });
  if (!has_unique_key) append_property(out, property::kUniqueKey, runtime::new_unique_key().text());
  // A broker checks the length only of a single message's, and would write a broken record.
  return fits_batch && out.size() <= kMaxPropertiesBytes - producer::kBrokerPropertiesBytes;
}

}  // namespace mqstore::replay
