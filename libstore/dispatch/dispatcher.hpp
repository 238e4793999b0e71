#pragma once

#include "libstore/reconcile/dispatch_batch.hpp"

namespace mqstore {

/// What a pass over the log does about one kind of derived file.
enum class Treatment {
  skip,
  check,          ///< Finds out what is lacking, and writes nothing.
  extend,         ///< Adds what is lacking, in place.
  rebuild,        ///< Makes everything anew in a staging directory, for the caller to swap in.
  check_rebuild,  ///< For queues: finds out what a rebuild would do, and writes nothing.
};

[[nodiscard]] constexpr bool writes(Treatment treatment) {
  return treatment == Treatment::extend || treatment == Treatment::rebuild;
}

/// Keeps one kind of derived file level with the log. It gets every batch, in log order.
class Dispatcher {
 public:
  virtual ~Dispatcher() = default;

  virtual void dispatch(const DispatchBatch& batch) = 0;
  /// Makes what was dispatched visible to readers.
  virtual void flush() = 0;
  /// Makes it durable.
  virtual void sync() = 0;
};

}  // namespace mqstore
