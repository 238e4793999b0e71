#pragma once

#include <string_view>

#include "libstore/layout/store.hpp"

namespace mqstore {

/// What was asked for and will have no effect.
struct AppendHints {
  /// Takes over, and warns of, each kind of hint in `found` that this does not have yet.
  void warn_of_new(const AppendHints& found, const Store& store);

  std::string_view ignored_property;             ///< A name of static lifetime.
  bool lacks_key = false, has_queue_id = false;  ///< Though the key was to choose the queue.
  bool has_too_old_timer = false;
};

}  // namespace mqstore
