#pragma once

#include <string_view>

namespace mqstore {

namespace topic_name {
inline constexpr std::string_view kSchedule = "SCHEDULE_TOPIC_XXXX", kTimer = "rmq_sys_wheel_timer",
                                  kHalf = "RMQ_SYS_TRANS_HALF_TOPIC",
                                  kHalfOp = "RMQ_SYS_TRANS_OP_HALF_TOPIC",
                                  kCheckedTooOften = "TRANS_CHECK_MAX_TIME_TOPIC";
inline constexpr std::string_view kRetryPrefix = "%RETRY%", kDeadLetterPrefix = "%DLQ%",
                                  kLightPrefix = "%LMQ%", kSystemPrefix = "rmq_sys_";
}  // namespace topic_name

/// The longest topic of a V1 record. Only retry and dead-letter topics may be longer.
inline constexpr std::size_t kMaxTopicBytes = 127, kMaxLongTopicBytes = 255;

/// Throws bad_input, giving the rule, unless a broker could have stored this topic.
void check_topic_name(std::string_view topic);

/// Whether a name from a record can serve as one directory name. Ask before building any path.
[[nodiscard]] bool is_safe_directory_name(std::string_view name);

/// The broker's own topics: parked messages and bookkeeping. Retry and dead-letter topics are not.
[[nodiscard]] bool is_system_topic(std::string_view topic);

}  // namespace mqstore
