#pragma once

#include <string>
#include <string_view>

#include "mqstore/producer.hpp"

// The rules for the options and the names that a producer uses.
namespace mqstore::producer {

/// With the name servers and the namespace filled in, and the group under that namespace.
/// Throws bad_input, giving the rule, for a value that cannot be used.
[[nodiscard]] ProducerOptions completed(ProducerOptions options);

/// Throws bad_input, giving the rule, unless a broker takes messages for this topic.
void check_sendable_topic(std::string_view topic);

/// Throws bad_input, giving the rule.
void check_group(std::string_view group);

/// Throws bad_input unless `name` is empty, or fit to be the namespace or instance name `what`.
void check_label(std::string_view what, std::string_view name);

/// The topic or group as brokers know it. System names and those with the prefix do not change.
[[nodiscard]] std::string with_namespace(std::string_view name_space, std::string_view name);

/// The namespace that a hosted name server's address stands for ("MQ_INST_x_y.host:80"), or empty.
[[nodiscard]] std::string implied_namespace(std::string_view name_servers);

}  // namespace mqstore::producer
