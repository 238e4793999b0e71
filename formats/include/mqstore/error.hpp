#pragma once

#include <stdexcept>
#include <string>

#include "mqstore/export.hpp"

namespace mqstore {

/// Later releases may add kinds.
enum class ErrorKind {
  bad_input,    ///< An argument, message or setting that cannot be accepted.
  io,           ///< The operating system refused: a missing file, a full disk, a file cut short.
  not_a_store,  ///< The path holds no RocketMQ store.
  unsupported,  ///< The store's layout does not allow this job.
  damaged,      ///< The store needs `repair` first.
  in_use,       ///< A broker or another writer holds the store; nothing was written.
  send_failed,  ///< A cluster could not be reached, or refused a message.
};

/// What every mqstore function throws. what() names the cause, the place and the remedy. Only a
/// fault in mqstore itself is a std::logic_error.
class MQSTORE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace mqstore
