#pragma once

#include <optional>
#include <string_view>

#include "formats/message_draft.hpp"
#include "formats/record_encoder.hpp"
#include "libstore/layout/store.hpp"

// What a broker does with an incoming message that must wait. The first row that fits applies:
//
// | The message                                | Is stored in                                  |
// |--------------------------------------------|-----------------------------------------------|
// | is in one of the broker's own topics       | that topic                                    |
// | has TRAN_MSG=true, and is no delayed retry | RMQ_SYS_TRANS_HALF_TOPIC                      |
// | is of type prepared or rollback            | its own topic                                 |
// | has a DELAY above 0                        | SCHEDULE_TOPIC_XXXX, in its level's queue     |
// | has a timer that is yet to be due          | rmq_sys_wheel_timer                           |
namespace mqstore {

/// The settings of the store's broker that bear on parking.
struct ParkingRules {
  explicit ParkingRules(const Store& store);

  std::int32_t delay_levels;
  bool has_timer_wheel;
  std::int64_t timer_precision_ms, longest_timer_seconds;
  Timestamp timer_read_time;     ///< The store's wheel has passed the slots before it.
  Timestamp oldest_timer_fired;  ///< By a broker that starts now.
};

/// If the message must wait, readdresses `content` and returns its queue id there. Its properties
/// then borrow from `scratch`, and lack only REAL_QID. Throws bad_input for what a broker refuses.
[[nodiscard]] std::optional<std::int32_t> park(RecordContent& content, Timestamp arrival,
                                               const ParkingRules& rules, PropertyList& scratch);

/// Whether `content` is a parked timer that a broker starting now would skip.
[[nodiscard]] bool is_too_old_timer(const RecordContent& content, const ParkingRules& rules);

/// The name of a property for which a broker would park the message or choose its queue; empty if
/// there is none.
[[nodiscard]] std::string_view first_request_of(const MessageDraft& draft);

}  // namespace mqstore
