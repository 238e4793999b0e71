#include "libstore/search/match.hpp"

#include <fmt/core.h>

#include "formats/compression.hpp"
#include "mqstore/error.hpp"

namespace mqstore {

std::string_view Match::body() const {
  if (body_) return *body_;
  try {
    body_ = plain_body(record_.sys_flag(), record_.body(), scratch_);
  } catch (const Error& error) {
    body_problem_ = error.what();
    body_ = record_.body();
  }
  return *body_;
}

std::string describe_bad_body(const RecordView& record, std::string_view problem) {
  return fmt::format("the body at log offset {} is taken as stored: {}", record.log_offset().value,
                     problem);
}

}  // namespace mqstore
