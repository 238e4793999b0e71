#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "libstore/reconcile/corrected_log.hpp"
#include "libstore/verify/config_audit.hpp"

// Phrases that findings and the actions of a repair share. All are fit for printing.
namespace mqstore {

/// "1 queue", "2 queues".
[[nodiscard]] std::string quantity(std::int64_t count, std::string_view noun,
                                   std::string_view plural = {});

/// Names a few of many: "a, b, c and 12 more".
class NameList {
 public:
  void add(std::string_view name);
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::string text() const;

 private:
  std::string first_few_;
  std::int64_t count_ = 0;
};

/// "orders/0 offset 12", or for a record in no queue, its type.
[[nodiscard]] std::string phrase(const QueueFields& fields);

/// "group billing on orders/0", or which of the broker's own positions it is.
[[nodiscard]] std::string phrase(const PositionAhead& position);

}  // namespace mqstore
